// Runs before a page's own scripts, and tells when the page has finished: no request, short timer or drawing
// is under way. A fixed pause would be too long for most pages, and too short for the one that matters.
(() => {
  const SHORT = 1000;  // A timer of up to so many milliseconds is taken to be part of loading.
  // The page may replace any of these.
  const later = setTimeout.bind(window), post = scheduler.postTask.bind(scheduler), {Promise} = window;
  let underWay = 0, stirred = performance.now(), leaving = false, retired = false;

  const stir = () => { stirred = performance.now(); };
  const changes = new MutationObserver(stir);
  changes.observe(document, {subtree: true, childList: true, characterData: true});

  // Timers. One that has twice renewed itself and changed nothing is a heartbeat, and is not waited for.
  const timers = new Map();
  let running = null;
  const isLoading = timer => !(timer.delay > SHORT) && (timer.parent?.idleRuns ?? 0) < 2;
  const watchTimers = (start, cancel, family, repeats) => {
    const [nativeStart, nativeCancel] = [window[start], window[cancel]];
    window[start] = (callback, delay, ...rest) => {
      if (typeof callback !== "function") return nativeStart(callback, delay);
      const timer = {delay, parent: running};
      const id = nativeStart((...given) => {
        const run = running = {idleRuns: (timer.parent?.idleRuns ?? 0) + 1};
        try {
          callback.apply(window, given);
        } finally {
          running = null;
          if (changes.takeRecords().length) { run.idleRuns = 0; stir(); }
          if (repeats) timer.parent = run; else timers.delete(family + id);
        }
      }, delay, ...rest);
      timers.set(family + id, timer);
      return id;
    };
    window[cancel] = id => { timers.delete(family + id); nativeCancel(id); };
  };
  watchTimers("setTimeout", "clearTimeout", "timer", false);
  watchTimers("setInterval", "clearInterval", "timer", true);
  watchTimers("requestAnimationFrame", "cancelAnimationFrame", "frame", false);

  // Requests, until their bodies have been read.
  let wake = () => {};
  const ended = () => { underWay--; stir(); wake(); };
  const watchCalls = (owner, name) => {
    const native = owner[name];
    owner[name] = function (...given) {
      if (retired) return new Promise(() => {});
      underWay++;
      return native.apply(this, given).finally(ended);
    };
  };
  watchCalls(window, "fetch");
  for (const name of ["json", "text", "arrayBuffer", "blob"]) watchCalls(Response.prototype, name);
  const {send} = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.send = function (body) {
    if (retired) return;
    this.addEventListener("loadend", ended, {once: true});
    underWay++;
    send.call(this, body);
  };
  addEventListener("beforeunload", () => { leaving = true; });

  // Everything stays in this one window, and no worker answers in the site's place.
  if (window === top) window.open = address => { if (address) location.assign(address); return window; };
  const keepHere = event => {
    const element = event.target.closest?.("a, form");
    if (element?.target === "_blank") element.target = "_self";
  };
  addEventListener("click", keepHere, true);
  addEventListener("submit", keepHere, true);
  delete Navigator.prototype.serviceWorker;

  const pause = milliseconds => new Promise(resume => later(resume, milliseconds));
  const isCalm = quiet => document.readyState === "complete" && !leaving && !underWay
    && performance.now() - stirred >= quiet && ![...timers.values()].some(isLoading);

  // A selector that is not CSS is XPath.
  const select = selector => {
    try {
      return [...document.querySelectorAll(selector)];
    } catch {
      const found = document.evaluate(selector, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
      return Array.from({length: found.snapshotLength}, (_, at) => found.snapshotItem(at));
    }
  };

  window.__civicflow = {
    stir,
    select,
    retire() { retired = true; },
    // Answers once the page is calm and holds all of `selectors`, or after `limit` milliseconds whatever its state.
    async state(selectors, index, quiet, limit) {
      const end = performance.now() + limit;
      const matches = selector => select(selector).length > index;
      const holds = () => !retired && selectors.every(matches);
      try { holds(); } catch { return {invalid: true}; }
      for (;;) {
        // A framework draws in slices. A task of the lowest priority runs only after the last of them.
        if (isCalm(quiet) && holds()) {
          await Promise.race([post(() => {}, {priority: "background"}), pause(limit)]);
        }
        const size = document.getElementsByTagName("*").length;
        const state = {holds: holds(), calm: !retired && isCalm(quiet), timers: timers.size > 0, size};
        if ((state.holds && state.calm) || performance.now() > end) return state;
        await new Promise(resume => later(wake = resume, underWay ? end - performance.now() : 5));
      }
    },
  };
})();
