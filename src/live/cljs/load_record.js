// Notes when a runtime loads each namespace, and what that throws. Neither tool keeps such a record.
//
// The first call begins the record. Each gives it as EDN, for those of `names` that the runtime has.
function (names) {
  var MAX_ERROR = 500, world = goog.global, page = world.document;
  var record = world.cljMcpLoads = world.cljMcpLoads || begin();

  function at(path) {
    return path.split(".").reduce(function (found, key) { return found == null ? undefined : found[key]; }, world);
  }
  function quoted(text) {
    return text == null ? "nil" : JSON.stringify(String(text).slice(0, MAX_ERROR).replace(/[\ud800-\udbff]$/, ""));
  }

  function begin() {
    var loads = Object.create(null), latest = null, provide = goog.provide;
    // A clock that counts from the start may stand still while the machine sleeps, so this is fixed at the start.
    var started = world.performance && world.performance.timeOrigin;

    // The code of each namespace begins with this call.
    goog.provide = function (name) {
      latest = loads[name] = {time: Date.now(), script: page && page.currentScript};
      return provide.apply(this, arguments);
    };
    function guard(owner, key) {
      var load = owner[key];
      if (typeof load !== "function") return;
      owner[key] = function () {
        var before = latest;
        try {
          return load.apply(this, arguments);
        } catch (error) {
          if (latest !== before) latest.error = latest.error || String(error);
          throw error;
        }
      };
    }
    // shadow-cljs loads with these, in a page and in Node.
    guard(goog, "globalEval");
    guard(world, "SHADOW_IMPORT");
    // Figwheel adds a script to a page. Elsewhere it logs the error, and tells only whether there was one.
    var figwheel = at("figwheel.repl"), reloadFile = figwheel && figwheel.reload_file_STAR_;
    if (page && world.addEventListener) {
      world.addEventListener("error", function (event) {
        if (latest && latest.script && latest.script === page.currentScript) latest.error = String(event.error || event.message);
      });
    } else if (reloadFile) {
      figwheel.reload_file_STAR_ = function (url, next) {
        var before = latest;
        return reloadFile(url, function (hasLoaded) {
          if (!hasLoaded && latest !== before) latest.error = "The runtime's own output has the error.";
          return next(hasLoaded);
        });
      };
    }
    return {id: String(Math.random()), started: Math.floor(started || 0), since: Date.now(), loads: loads};
  }

  var entries = names.split(" ").filter(function (name) { return name && at(name); }).map(function (name) {
    var load = record.loads[name];
    return quoted(name) + (load ? " {:time " + load.time + " :error " + quoted(load.error) + "}" : " {}");
  });
  // A page's query may hold a secret.
  var address = world.location && String(world.location.href).replace(/[?#].*/, "");
  return "{:id " + quoted(record.id) + " :address " + quoted(address) + " :started " + record.started +
    " :since " + record.since + " :now " + Date.now() + " :loads {" + entries.join(" ") + "}}";
}
