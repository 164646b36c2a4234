// Drawing the charts: those in sight first, and one at a time, so that the page can be read meanwhile.
const BY_TOUCH = matchMedia("(pointer: coarse)").matches; // A finger on a chart should scroll the page.
const CONFIG = { displayModeBar: false, showTips: false };
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const unescaped = (value) =>
  typeof value === "string" ? value.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&") : value;

// Plotly breaks no line by itself.
const lines = (text, letters) => text.match(new RegExp(`\\S.{0,${letters}}(?=\\s|$)|\\S{1,${letters}}`, "g")) ?? [];

const library = unpacked(PLOTLY).then((text) => document.head.append(Object.assign(document.createElement("script"), { text })));

let turning = null; // Browsers allow few WebGL contexts, so at most one chart has one.

class Drawing {
  constructor(figure) {
    this.figure = figure;
    this.chart = figure.querySelector(".chart");
    this.choice = figure.querySelector("select");
    this.turn = figure.querySelector(".turn");
    this.choice?.addEventListener("change", () => this.draw());
    this.turn.onclick = () => this.toggle();
    figure.querySelector(".picture").onclick = () => this.savePicture();
    figure.querySelector(".data").onclick = () => this.saveData();
  }

  get view() {
    const { views, outlines } = dataOf(this.figure);
    const view = views[this.choice?.selectedIndex ?? 0];
    for (const trace of view.traces.filter((trace) => trace.outlines)) {
      [trace.x, trace.y] = [0, 1].map((axis) => trace.outlines.flatMap((n) => [...outlines[n][axis], null]));
    }
    return view;
  }

  async draw(room = this.figure.clientWidth) {
    if (!window.Plotly) await library; // Before printing, there is no time to wait.
    const view = this.view;
    const width = Math.max(room, view.leastWidth);
    const height = Math.min(view.layout.height, view.layout.scene || view.layout.yaxis.scaleanchor ? width + 80 : Infinity);
    const { traces, layout } = view.layout.scene && turning !== this ? still(view, width, height) : view;
    const across = layout.xaxis.title;
    const letters = layout.yaxis.ticktext || layout.yaxis.type === "category" ? 17 : 26; // Names push the plot aside.
    if (across && width < 480) across.text = lines(unescaped(across.text), letters).map(escaped).join("<br>");
    const onPaper = Math.min(1, PAPER.width / width, PAPER.height / height);
    this.chart.style.cssText = `width: ${width}px; height: ${height}px; --on-paper: ${onPaper}`;
    this.chart.ariaLabel = this.figure.querySelector("h4").textContent = view.title;
    this.figure.classList.toggle("wider", width > room);
    this.turn.hidden = !view.layout.scene;
    this.turn.textContent = turning === this ? "Hold still" : "Turn it";
    const dragging = BY_TOUCH && turning !== this ? { dragmode: false } : {};
    return Plotly.newPlot(this.chart, traces, { ...layout, ...dragging, width, height }, CONFIG);
  }

  toggle() {
    if (!document.createElement("canvas").getContext("webgl")) {
      Object.assign(this.turn, { disabled: true, textContent: "Turning needs WebGL" });
      return;
    }
    const last = turning;
    turning = last === this ? null : this;
    for (const drawing of new Set([last, this])) drawing?.draw();
  }

  async savePicture() {
    if (!this.chart.data) await this.draw();
    const { title } = this.view;
    const { data, layout } = this.chart;
    const width = Math.max(layout.width, 800);
    const marked = (document.getElementById("generated") ? "Generated data: " : "") + title;
    const heading = lines(marked, 80).map(escaped);
    const room = 50 + 22 * heading.length;
    const titled = {
      ...layout,
      title: { text: heading.join("<br>"), x: 0.01, y: 1, yanchor: "top", pad: { t: 26 }, font: { size: 16 } },
      margin: { ...layout.margin, t: layout.margin.t + room },
    };
    const size = { width, height: layout.height + room, scale: 2, imageDataOnly: true };
    const png = atob(await Plotly.toImage({ data, layout: titled }, size));
    save(new Blob([Uint8Array.from(png, (byte) => byte.charCodeAt(0))], { type: "image/png" }), title, "png");
  }

  saveData() {
    const view = this.view;
    saveTable(view.table ?? valuesOf(view), view.title);
  }
}

// A row for each mark of a chart, or each cell of a heat map. Guide lines are not data.
function valuesOf({ traces, layout }) {
  const rows = traces.filter((trace) => trace.hoverinfo !== "skip").flatMap((trace) => {
    const { name, x = trace.labels, y = trace.values, z } = trace;
    if (trace.type === "heatmap") return z.flatMap((row, j) => row.map((cell, i) => [name, null, x?.[i], y?.[j], cell]));
    const labels = [trace.hovertext, trace.text, trace.locations].find(Array.isArray);
    return (x ?? y ?? z ?? []).map((_, n) => [name, labels?.[n], x?.[n], y?.[n], z?.[n]]);
  });
  const isGrid = traces.some((trace) => trace.type === "heatmap");
  const title = (axis, n, inGrid) =>
    (layout.scene ?? layout)[`${axis}axis`]?.title?.text ||
    (isGrid ? inGrid : rows.some((row) => typeof row[n] === "string") ? "Name" : "Value");
  const colours = (traces[0]?.colorbar ?? layout.coloraxis?.colorbar)?.title?.text;
  const names = ["Series", "Label", title("x", 2, "Column"), title("y", 3, "Row"), title("z", 4, colours || "Value")];
  const used = [...names.keys()].filter((n) => rows.some((row) => row[n] != null));
  return {
    names: used.map((n) => unescaped(names[n].replaceAll("<br>", " "))),
    columns: used.map((n) => rows.map((row) => unescaped(row[n]))),
  };
}

const drawings = [...document.querySelectorAll(".drawing")].map((figure) => new Drawing(figure));
let waiting = [];
let drawnAt;

async function drawAll() {
  const width = document.querySelector("main").clientWidth;
  if (width === drawnAt || matchMedia("print").matches) return;
  drawnAt = width;
  const queue = (waiting = [...drawings]);
  const distance = ({ figure }) => Math.abs(figure.getBoundingClientRect().top - innerHeight / 4);
  while (queue === waiting && queue.length) {
    await queue.sort((a, b) => distance(a) - distance(b)).shift().draw().catch(reportError);
    await new Promise((resume) => setTimeout(resume));
    document.body.dataset.drawn ??= "first";
  }
  if (!waiting.length) document.body.dataset.drawn = "all";
}

addEventListener("resize", drawAll);
addEventListener("beforeprint", () => {
  turning?.toggle();
  for (const drawing of waiting.splice(0)) drawing.draw(drawnAt - 40);
});
drawAll();
