// Sorts and filters the table of all cases. The rest of the page needs no script.
const table = document.getElementById("all");
const body = table.tBodies[0];
const rows = [...body.rows];
const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());

const filter = document.getElementById("filter");
filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  rows.forEach((row, index) => (row.hidden = !words.every((word) => texts[index].includes(word))));
  document.getElementById("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
});

const collator = new Intl.Collator("en", { numeric: true });
const headings = [...table.tHead.rows[0].cells];
headings.forEach((heading, column) =>
  heading.addEventListener("click", () => {
    const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
    const order = (a, b) => {
      // Empty cells stay at the end either way.
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      return way * (a.dataset.value ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent));
    };
    body.replaceChildren(...[...rows].sort((a, b) => order(a.cells[column], b.cells[column])));
  }),
);
