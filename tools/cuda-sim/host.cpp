// Settings, text, files and programs.
#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "sim.h"

namespace sim {

long knob(const char* name, long otherwise) {
  const char* text = getenv(format("BENCHRUN_SIM_%s", name).c_str());
  return text && *text ? atol(text) : otherwise;
}

string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char* text;
  if (vasprintf(&text, pattern, arguments) < 0) abort();
  va_end(arguments);
  string result = text;
  free(text);
  return result;
}

vector<string> lines(const string& text) {
  vector<string> result;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    result.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return result;
}

static string read_all(FILE* file) {
  string text;
  char chunk[4096];
  while (const size_t bytes = fread(chunk, 1, sizeof chunk, file)) text.append(chunk, bytes);
  return text;
}

string read_file(const string& path) {
  FILE* file = fopen(path.c_str(), "rbe");
  if (!file) return "";
  const string text = read_all(file);
  fclose(file);
  return text;
}

bool write_file(const string& path, const string& contents) {
  FILE* file = fopen(path.c_str(), "wbe");
  if (!file) return false;
  const bool whole = fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return fclose(file) == 0 && whole;
}

string own_path() {
  Dl_info info;
  dladdr(reinterpret_cast<void*>(own_path), &info);
  return info.dli_fname;
}

string cache_path(const string& key) {
  const string self = own_path();
  const string folder = self.substr(0, self.rfind('/')) + "/../cache";
  mkdir(folder.c_str(), 0777);
  return format("%s/%016zx-%zx", folder.c_str(), std::hash<string>()(key), key.size());
}

bool run(const vector<string>& command, string& output) {
  string line;
  for (const string& word : command) {
    line += '\'';
    for (const char c : word) line += c == '\'' ? string("'\\''") : string(1, c);
    line += "' ";
  }
  FILE* pipe = popen((line + "</dev/null 2>&1").c_str(), "re");
  if (!pipe) return false;
  output = read_all(pipe);
  return pclose(pipe) == 0;
}

}  // namespace sim
