#include "tests/tune/web/browser.hpp"

#include <httplib.h>
#include <unistd.h>

#include <regex>

#include "tests/system/hosts/processes.hpp"

namespace tuned::testing {

using nlohmann::json;

Browser::Browser()
    : driver_({"chromedriver", "--port=0"},
              {.env = {{"HOME", folder_.path()}, {"TMPDIR", folder_.path()}}}) {
  const std::regex started(R"(successfully on port (\d+)\.)");
  std::string output;
  std::smatch port;
  if (!eventually([&] { return std::regex_search(output = driver_.out(), port, started); })) {
    throw std::runtime_error("chromedriver did not start: " + output + driver_.err());
  }
  origin_ = "http://127.0.0.1:" + port.str(1);
  json flags{"--headless",
             "--window-size=1280,900",
             "--disable-gpu",
             "--disable-dev-shm-usage",
             "--remote-debugging-pipe",
             "--no-proxy-server",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
             "--disable-background-networking",
             "--disable-component-update"};
  if (::geteuid() == 0) flags.push_back("--no-sandbox");  // It has none for root.
  json wanted;
  wanted["capabilities"]["alwaysMatch"]["goog:chromeOptions"]["args"] = flags;
  session_ += '/' + post("", wanted).at("sessionId").get<std::string>();
}

Browser::~Browser() {
  httplib::Client client(origin_);
  client.set_read_timeout(patience);
  client.Delete(session_);
  // Its crash handler is not its child, and ends a moment later.
  static_cast<void>(eventually([this] {
    return std::ranges::none_of(all_processes(), [this](const ProcessRow& process) {
      return process.command_line.find(folder_.path()) != std::string::npos;
    });
  }));
}

json Browser::post(const std::string& path, const json& body) {
  httplib::Client client(origin_);
  client.set_read_timeout(4 * patience);
  const httplib::Result result = client.Post(session_ + path, body.dump(), "application/json");
  if (!result || result->status != 200) {
    throw std::runtime_error(body.dump() + ": " + (result ? result->body : driver_.err()));
  }
  return json::parse(result->body).at("value");
}

void Browser::open(const std::string& address) { post("/url", {{"url", address}}); }

json Browser::evaluate(const std::string& expression) {
  return post("/execute/sync",
              {{"script",
                "const all = (selector) => [...document.querySelectorAll(selector)];"
                "return " +
                    expression},
               {"args", json::array()}});
}

std::string Browser::text_of(const std::string& selector) {
  return evaluate("all(" + json(selector).dump() + ")[0]?.textContent ?? ''");
}

json Browser::errors() {
  json errors = json::array();
  for (const json& entry : post("/se/log", {{"type", "browser"}})) {
    if (entry.at("level") == "SEVERE") errors.push_back(entry.at("message"));
  }
  return errors;
}

}  // namespace tuned::testing
