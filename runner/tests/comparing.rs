//! `benchrun compare` and `benchrun report`, on reports with made-up times.

use std::process::Command;

use crate::support::{Finished, Project, Row, has_chromium, number};

const HOSTILE: &str = "=1+1|<img src=x onerror=document.title='run'>\x1b[2J*";

/// A rival's backend, format, kernel, status and time in milliseconds.
type Rival<'a> = (&'a str, &'a str, &'a str, &'a str, f64);

const RIVALS: [Rival; 5] = [
    ("opencl", "ell", "cpu-shaped", "ok", 1.001),
    ("opencl", "csr", "cpu-shaped", "ok", 8.0),
    ("cpu", "coo", "native", "wrong", 0.0),
    ("cpu", "ell", "native", "ok", 1.0),
    ("cpu", "csr", "native", "ok", 2.0),
];

fn report(run: &str, sizes: std::ops::Range<u32>, rivals: &[Rival]) -> String {
    let mut text = "workload,input,size,type,options,cache,backend,device_id,device,format,kernel,tuning,status,\
                    round_medians_s,setup_s,run_id,host,flops,bytes,gflops,peak_gflops,peak_gbytes_per_s\n"
        .to_string();
    for (size, (index, (backend, format, kernel, status, time))) in
        sizes.flat_map(|size| std::iter::repeat(size).zip(rivals.iter().enumerate()))
    {
        let times = (0..9).filter(|_| *time > 0.0).map(|round| {
            (time * 1e-3 * (1.0 + ((round * (index + 1)) % 5) as f64 * 1e-3)).to_string()
        });
        let (times, setup) =
            (times.collect::<Vec<_>>().join(" "), if *format == "csr" { 0.0 } else { 0.0105 });
        text += &format!(
            "spmv,m,{size},f32,,warm,{backend},{backend}:0,d,{format},{kernel},,{status},{times},{setup},{run},{run}-host,{size}000,{size}0000,1,50,20\n"
        );
    }
    text
}

fn summaries(rows: &[Row]) -> Vec<String> {
    rows.iter()
        .map(|row| {
            format!("{} {}: {} {}", row["backend"], row["format"], row["verdict"], row["baseline"])
        })
        .collect()
}

#[test]
fn rivals_meet_the_default_baseline_or_their_like() {
    let project = Project::new().file("r.csv", report("a", 1..2, &RIVALS));
    let rows = project.run("compare r.csv --format csv").exits(0).rows();
    let against_csr =
        ["cpu csr: ", "cpu coo: ", "cpu ell: faster", "opencl csr: slower", "opencl ell: faster"];
    assert_eq!(summaries(&rows), against_csr.map(|line| format!("{line} cpu:0 csr native")));
    assert!((number(&rows[3], "speedup") - 0.25).abs() < 1e-3);
    assert_eq!(
        [
            &rows[1]["status"],
            &rows[2]["launches_to_pay_off"],
            &rows[2]["tied_for_best"],
            &rows[4]["tied_for_best"]
        ],
        ["wrong", "11", "true", "true"]
    );

    let like = project.run("compare r.csv --baseline backend=cpu --format csv").exits(0).rows();
    assert_eq!(
        summaries(&like)[3..],
        ["opencl csr: slower cpu:0 csr native", "opencl ell: equivalent cpu:0 ell native"]
    );
    project
        .run("compare r.csv")
        .exits(0)
        .says("tie: cpu:0 ell native, opencl:0 ell cpu-shaped")
        .says("opencl:0 runs at 0.999 times the speed of cpu:0");
    project
        .run("compare r.csv --baseline backend=cpu --margin 0.01")
        .exits(0)
        .says("inconclusive: needs");
    project.run("compare r.csv --baseline backend=cuda").exits(2).says("no row matches");
    assert_eq!(project.run("compare r.csv --format json").exits(0).json()[2]["verdict"], "faster");
}

#[test]
fn two_reports_give_changes_and_the_gate_trips_on_regressions() {
    let with_first = |first: Option<Rival>| {
        report("b", 1..2, &Vec::from_iter(first.into_iter().chain(RIVALS[1..].iter().copied())))
    };
    let (backend, format, kernel, ..) = RIVALS[0];
    let gate = |new: String| {
        Project::new()
            .file("old.csv", report("a", 1..2, &RIVALS))
            .file("new.csv", new)
            .run("compare old.csv new.csv --fail-on-regression")
    };
    gate(with_first(Some((backend, format, kernel, "ok", 1.08))))
        .exits(0)
        .says("4 equivalent")
        .says("host a-host b-host");
    gate(with_first(Some((backend, format, kernel, "ok", 1.3)))).exits(1).says("1 slower");
    gate(with_first(Some((backend, format, kernel, "crashed", 0.0))))
        .exits(1)
        .says("was ok, now crashed");
    gate(with_first(None)).exits(1).says("missing from new.csv");
}

#[test]
fn a_name_stays_text_everywhere() {
    let project = Project::new()
        .file("r.csv", report("a", 1..2, &[RIVALS[4], ("cpu", "csr", HOSTILE, "ok", 1.0)]));
    assert!(!project.run("compare r.csv").exits(0).says("\\u{1b}[2J").stdout.contains('\x1b'));
    project.run("compare r.csv --format markdown").exits(0).says("=1+1\\|\\<img");
    assert_eq!(
        project.run("compare r.csv --format csv").rows()[1]["kernel"],
        format!("'{HOSTILE}")
    );
    assert_eq!(project.run("compare r.csv --format json").json()[1]["kernel"], HOSTILE);
    assert!(!project.run("report r.csv -o -").exits(0).stdout.contains("<img"));
}

#[test]
fn a_report_of_version_1_opens_whole() {
    let stored =
        [include_str!("fixtures/report-1.csv"), include_str!("fixtures/report-1.samples.csv")];
    let project = Project::new().file("old.csv", stored[0]).file("old.samples.csv", stored[1]);
    project.run("merge old.csv -o new.csv").exits(0);
    for ending in ["csv", "samples.csv"] {
        let [old, new] = ["old", "new"].map(|name| project.rows(&format!("{name}.{ending}")));
        assert_eq!(old.len(), new.len());
        for (old, new) in old.iter().zip(&new) {
            old.iter().for_each(|(column, cell)| assert_eq!(new[column], *cell, "{column}"));
        }
    }
    let compared = project.run("compare old.csv --format csv").exits(0).rows();
    assert_eq!(compared.iter().filter(|row| !row["verdict"].is_empty()).count(), 4);
    project.run("report old.csv -o -").exits(0).says("expected parameter declarator");
}

#[test]
fn the_page_draws_sorts_and_filters_two_thousand_rows_in_a_browser() {
    let rivals = [&RIVALS[1..], &[("cpu", "csr", HOSTILE, "ok", 0.5)]].concat();
    let project = Project::new().file("r.csv", report("a", 1..401, &rivals));
    project.run("report r.csv -o r.csv").exits(2);
    project.run("report r.csv -o out/page.html").exits(0);
    let page = project.read("out/page.html");
    assert!(!page.contains("http:") && !page.contains("https:") && !page.contains("NaN"));
    if !has_chromium() {
        return;
    }
    let probe = "<script>filter.value = 'OPENCL 400 csr'; filter.dispatchEvent(new Event('input'));
        document.querySelectorAll('#all th button')[3].click();
        const drawn = [...document.querySelectorAll('section')].filter(s => s.querySelector('figure svg')?.getBBox().width > 100);
        document.body.textContent = [document.title, shown.value, all.rows[1].cells[3].textContent, drawn.map(s => s.id)].join(' / ');</script>";
    let project = project.file("probe.html", page + probe);
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--dump-dom"]);
    // Chromium's sandbox refuses to run as root.
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    browser
        .arg(format!("--user-data-dir={}", project.path("profile").display()))
        .arg(project.path("probe.html"));
    Finished::of(&mut browser)
        .exits(0)
        .says("benchrun: r / 1 of 2000 / 500 µs / rates,scaling,roofline,spread");
}
