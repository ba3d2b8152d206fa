// Runs cljs.test tests in a live runtime, on a private copy of every ClojureScript namespace that they need.
//
// Compiled code reaches a namespace through a global such as `shop`. Here those names are parameters, so the copy has
// nothing that was typed at the REPL, deleted from a file or kept by `defonce`, and the running app keeps its own.
// Closure's library, npm modules, the page and the process are shared.
function (order) {
  var MAX_LINES = 30, MAX_LINE = 1000, MAX_PRINTED = 2000, MAX_FAILURES = 2000, MAX_FRAMES = 3;
  // A rejected promise is reported in a later task, which a browser may put after a timer of 0 ms.
  var LEAST_LINGER_MS = 20, MOST_LINGER_MS = 1000;
  var world = goog.global, isNode = typeof process === "object" && typeof process.on === "function" && !world.document;
  var runs = world.cljMcpTestRuns = world.cljMcpTestRuns || {};
  var later = world.setTimeout.bind(world), timersDue = 0;
  var events = [], undo = [], isOver = false, failures = 0;
  var roots = {}, sources = {}, states = {};
  var suite = null, ran = [], tests = [], counts = noCounts(), printed = "", began = 0;

  function noCounts() { return {test: 0, pass: 0, fail: 0, error: 0}; }
  function ignore() {}
  function at(object, path) {
    return path.split(".").reduce(function (found, key) { return found == null ? undefined : found[key]; }, object);
  }
  function lines(text) {
    var all = text.split("\n").filter(function (line) { return line.trim(); });
    var kept = all.slice(0, MAX_LINES).map(function (line) {
      // A cut must not part a surrogate pair, which is no text in JSON.
      return line.length > MAX_LINE ? line.slice(0, MAX_LINE).replace(/[\ud800-\udbff]$/, "") + "…" : line;
    });
    return all.length > MAX_LINES ? kept.concat("…") : kept;
  }

  // The copy

  function makeNamespaces() {
    order.sources.forEach(function (source) {
      sources[source.namespace] = source;
      source.name.split(".").reduce(function (parent, key) { return parent[key] = parent[key] || {}; }, roots);
    });
    // JavaScript may live under the same root, as `shadow.js` does beside `shadow.resource`.
    order.shared.forEach(function (name) {
      var keys = name.split("."), own = roots[keys[0]], live = world[keys[0]];
      for (var i = 1; own && live && own !== live && i < keys.length; i++) {
        live = live[keys[i]];
        own = own[keys[i]] = own[keys[i]] || live;
      }
    });
    // Both copies must know a protocol on a type that they share, such as Date.
    roots.cljs.core.PROTOCOL_SENTINEL = at(world, "cljs.core.PROTOCOL_SENTINEL");
  }

  function rememberSharedTypes(js) {
    var pattern = /^\(?([\w$.]+)\.prototype\.([\w$]+) = /gm;
    for (var found; (found = pattern.exec(js));) {
      var prototype = roots[found[1].split(".")[0]] ? null : at(world, found[1] + ".prototype");
      if (prototype) undo.push(restorer(prototype, found[2]));
    }
  }

  function restorer(object, key) {
    var old = Object.getOwnPropertyDescriptor(object, key);
    return function () { if (old) Object.defineProperty(object, key, old); else delete object[key]; };
  }

  function load(source) {
    var closure = Object.create(goog);
    closure.provide = closure.require = closure.exportSymbol = ignore;
    var scope = Object.assign({
      goog: closure,
      COMPILED: false,
      require: typeof require === "undefined" ? undefined : require,
      module: typeof module === "undefined" ? undefined : module,
      __dirname: typeof __dirname === "undefined" ? undefined : __dirname,
      __filename: typeof __filename === "undefined" ? undefined : __filename
    }, roots);
    var names = Object.keys(scope), js = source.js.replace(/^\/\/# sourceMappingURL=.*$/gm, "");
    rememberSharedTypes(js);
    Function(names.join(), js + "\n//# sourceURL=clj-mcp/" + source.namespace)
      .apply(world, names.map(function (name) { return scope[name]; }));
    if (source.namespace === "cljs.core") {
      var core = roots.cljs.core;
      // The runtime has loaded the foreign libraries already.
      core.load_file = core.enable_console_print_BANG_ = ignore;
      core._STAR_print_newline_STAR_ = true;
      core._STAR_print_fn_STAR_ = core._STAR_print_err_fn_STAR_ = function (text) {
        if (printed.length < MAX_LINES * MAX_LINE) printed += text;
      };
    }
  }

  function loads(suite) {
    return suite.needs.every(function (name) {
      if (!(name in states)) {
        try {
          load(sources[name]);
          states[name] = null;
        } catch (error) {
          states[name] = [(sources[name].path || name) + " threw " + error].concat(frames(error)).join("\n");
        }
      }
      if (states[name]) events.push({"load-failed": {namespace: suite.namespace, message: lines(states[name]).join("\n")}});
      return !states[name];
    });
  }

  // Reports

  function isFromCopy(error) { return /[\s(@]clj-mcp\//.test(error.stack); }

  // There is no source map, so a frame has a function and no line.
  function frames(error) {
    var pattern = /([\w$]+)(?: \[as [\w$]+\])?(?: \(|@)clj-mcp\/([^:\s]+):/g, names = [];
    for (var found; (found = pattern.exec(String(error && error.stack)));) {
      var source = sources[found[2]], prefix = source && source.path && source.name.replace(/\./g, "$") + "$";
      if (prefix && found[1].indexOf(prefix) === 0) {
        names.push("in " + source.namespace + "/" + roots.cljs.core.demunge(found[1].slice(prefix.length)));
      }
    }
    return names.slice(0, MAX_FRAMES);
  }

  function placeOf(file, line) {
    var owner = typeof file === "string" && typeof line === "number" && order.sources.find(function (source) {
      return source.path && (("/" + source.path).endsWith("/" + file) || file.endsWith("/" + source.path));
    });
    var test = suite.tests.find(function (test) { return test.name === tests[0]; });
    return owner ? {path: owner.path, line: line, patch: 0} : {path: sources[suite.namespace].path, line: test ? test.line : 1, patch: 0};
  }

  function fail(isError, text, error, place) {
    if (++failures > MAX_FAILURES) return;
    events.push({failed: {
      namespace: suite.namespace, test: tests[0], "is-error": isError, place: place, stack: [],
      cause: isError ? lines(String(error))[0] : undefined, lines: lines(text).concat(isError ? frames(error) : [])
    }});
  }

  function endTest() {
    var output = counts.fail + counts.error > 0 ? lines(printed.slice(-MAX_PRINTED).replace(/^[\udc00-\udfff]/, "")) : [];
    events.push({ended: {counts: counts, lines: output.length ? ["It printed:"].concat(output) : [], millis: Date.now() - began}});
    counts = noCounts();
    printed = "";
  }

  // The project's own methods of `report` do the counting and the wording, so its own kinds of assertion work.
  function watchReports() {
    var core = roots.cljs.core, test = roots.cljs.test, report = test.report, method = "cljs$core$IFn$_invoke$arity$1";
    var original = report[method], depth = 0;
    function get(map, key) { return core.get.call(null, map, core.keyword.call(null, key)); }
    function counter(key) { return get(get(test.get_current_env(), "report-counters"), key) || 0; }
    report[method] = function (message) {
      if (depth > 0 || isOver) return original.call(report, message);
      var type = String(get(message, "type")), kinds = ["pass", "fail", "error"], before = kinds.map(counter), earlier = printed;
      if (type === ":begin-test-var") {
        counts.test++;
        if (tests.push(String(get(core.meta(get(message, "var")), "name"))) === 1) {
          events.push({began: suite.namespace + "/" + tests[0]});
          ran.push(tests[0]);
          began = Date.now();
        }
      }
      printed = "";
      depth++;
      try {
        return original.call(report, message);
      } finally {
        depth--;
        var added = kinds.map(function (kind, i) { return Math.max(0, counter(kind) - before[i]); });
        kinds.forEach(function (kind, i) { counts[kind] += added[i]; });
        if (added[1] + added[2] > 0) {
          var place = placeOf(get(message, "file"), get(message, "line"));
          fail(added[2] > 0, printed.replace(/^\s*(FAIL|ERROR) in .*/, ""), get(message, "actual"), place);
        }
        printed = earlier;
        if (type === ":end-test-var" && tests.pop() && !tests.length) endTest();
      }
    };
    report.call = function (_, message) { return report[method](message); };
    var runBlock = test.run_block;
    test.run_block = function (block) { return isOver ? null : runBlock(block); };
  }

  // Running

  function block(next) {
    var core = roots.cljs.core, test = roots.cljs.test, name = core.symbol.call(null, next.namespace);
    function key(text) { return core.keyword.call(null, text); }
    function report(type) { test.do_report(core.hash_map.call(null, key("type"), key(type), key("ns"), name)); }
    function asVar(one) {
      var value = at(roots, one.path);
      return value.cljs$lang$var || new core.Var(function () { return value; }, core.symbol.call(null, next.namespace, one.name),
        core.hash_map.call(null, key("ns"), name, key("name"), core.symbol.call(null, one.name), key("test"), value.cljs$lang$test));
    }
    return [function () {
      suite = next;
      ran = [];
      printed = "";
      test.set_env_BANG_(["once", "each"].reduce(function (env, kind) {
        return next[kind] ? core.assoc_in(env, core.vec([key(kind + "-fixtures"), name]), at(roots, next[kind])) : env;
      }, test.empty_env.call(null)));
      report("begin-test-ns");
      return next.hook ? at(roots, next.hook)() : test.block(test.test_vars_block(core.vec(next.tests.map(asVar))));
    }, function () {
      report("end-test-ns");
      endTest();
      var skipped = next.tests.map(function (one) { return one.name; }).filter(function (one) { return !next.hook && ran.indexOf(one) < 0; });
      events.push({"namespace-ended": {
        namespace: next.namespace, "has-run": next.tests.length > 0, ran: ran, skipped: skipped, excluded: [], missing: next.missing, called: []
      }});
    }];
  }

  // A test may assert in a timer that it does not wait for.
  function watchTimers() {
    var original = world.setTimeout;
    undo.push(restorer(world, "setTimeout"));
    world.setTimeout = Object.setPrototypeOf(function (_, delay) {
      if (!(delay > MOST_LINGER_MS) && isFromCopy(new Error())) timersDue = Math.max(timersDue, Date.now() + (Number(delay) || 0));
      return original.apply(world, arguments);
    }, original);
  }

  function linger(until) {
    var due = timersDue;
    later(function () {
      if (timersDue > due && Date.now() < until) linger(until); else end();
    }, Math.max(0, due - Date.now()) + LEAST_LINGER_MS);
  }

  function end() {
    if (isOver) return;
    if (counts.pass + counts.fail + counts.error > 0) endTest();
    isOver = true;
    undo.reverse().forEach(function (step) { step(); });
  }

  // cljs.test cannot go on after this, and Node would exit.
  function crash(error) {
    if (isOver) return;
    suite = suite || order.suites[0];
    counts.error++;
    var doubt = !(error && error.stack) || isFromCopy(error) ? "" : "\nIts stack has none of the tests' code, so it may come from the running app.";
    fail(true, "Nothing caught this, so the run ended: " + error + doubt, error, placeOf());
    endTest();
    end();
  }

  function catchStrays() {
    if (isNode) {
      ["uncaughtException", "unhandledRejection"].forEach(function (type) {
        process.on(type, crash);
        undo.push(function () { process.removeListener(type, crash); });
      });
    } else if (world.addEventListener) {
      var listener = function (event) { crash(event.error || event.message || event.reason); };
      ["error", "unhandledrejection"].forEach(function (type) {
        world.addEventListener(type, listener);
        undo.push(function () { world.removeEventListener(type, listener); });
      });
    }
  }

  function run() {
    if (isOver) return;
    try {
      catchStrays();
      watchTimers();
      makeNamespaces();
      var loaded = order.suites.filter(loads);
      events.push({loaded: []});
      if (!loaded.length) return end();
      watchReports();
      var steps = [].concat.apply([], loaded.map(block)).concat(function () { linger(Date.now() + MOST_LINGER_MS); });
      roots.cljs.test.run_block(roots.cljs.core.vec(steps));
    } catch (error) {
      crash(error);
    }
  }

  function news(from) { return JSON.stringify({events: events.slice(from), "is-over": isOver}); }

  runs[order.id] = {news: news, forget: function () { end(); delete runs[order.id]; return ""; }};
  // Figwheel loads what was required in turn, after it has answered.
  var afterLoads = at(world, "figwheel.repl.after_reloads") || function (next) { next(); };
  afterLoads(function () { later(run, 0); });
  return news(0);
}
