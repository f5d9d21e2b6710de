#include "tune/web/page.hpp"

#include <fmt/format.h>

#include "runtime/base/files/files.hpp"
#include "tune/storage/tables/overview.hpp"

namespace tuned::embedded {
std::string_view chart_library();
std::string_view page_style();
std::string_view page_script();
}  // namespace tuned::embedded

namespace tuned::tune::detail {

std::string page(std::string_view json, std::string_view script) {
  // In JSON a `<` can only be inside a string, and without it nothing ends the element.
  std::string inert;
  inert.reserve(json.size());
  for (const char letter : json) {
    if (letter == '<') {
      inert += "\\u003c";
    } else {
      inert += letter;
    }
  }
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; connect-src 'self'; img-src data:; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>tuned</title>
<style>{}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{}</script>
<script>{}</script>
<script>
'use strict';
const data = JSON.parse(document.getElementById('data').textContent);
{}
{}
</script>
)",
                     embedded::page_style(), inert, embedded::chart_library(),
                     embedded::page_script(), script);
}

void write_report(Record& record, const std::filesystem::path& dir,
                  const std::filesystem::path& file) {
  const std::string text = page(overview(record, dir, report_detail), "showReport(data);");
  Replacement report(file);
  report.write(text);
  report.finish();
}

}  // namespace tuned::tune::detail
