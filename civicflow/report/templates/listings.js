// Searching and saving tables. Their data is parsed when it is first wanted.
const FORMATS = [];

function cellText(value, places) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number" || places === null) return String(value ?? "");
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places, signDisplay: "negative" };
  return (FORMATS[places] ??= new Intl.NumberFormat("en-US", digits)).format(value);
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The rows with the words together in one cell, where "Part 1" is not "Part 10". Failing that, with all the words.
function matching(lines, words) {
  const phrase = words.join(" ").replace(/[^\p{L}\p{N} ]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);
  const together = new RegExp(phrase + (words.length > 1 && /\d$/.test(words.at(-1)) ? "(?!\\d)" : ""), "u");
  const rows = [...lines.keys()];
  const found = rows.filter((row) => together.test(lines[row]));
  return found.length ? found : rows.filter((row) => words.every((word) => lines[row].includes(word)));
}

function makeSearchable(figure, box, data) {
  const body = figure.querySelector("tbody");
  const more = figure.querySelector(".more");
  const styles = [...figure.querySelectorAll("th")].map((header) => header.className);
  const page = body.rows.length;
  let searched, lines;

  function show(most) {
    const { columns, places } = data();
    if (searched !== columns) {
      // A figure is found as it is shown, and as it is stored.
      const forms = (value, n) => (typeof value === "number" ? `${cellText(value, places[n])}\n${value}` : cellText(value));
      lines = columns[0].map((_, row) => folded(columns.map((cells, n) => forms(cells[row], n)).join("\n")));
      searched = columns;
    }
    const found = matching(lines, folded(box.value).trim().split(/\s+/));
    body.replaceChildren();
    for (const row of found.slice(0, most)) {
      const line = body.insertRow();
      columns.forEach((cells, n) => {
        Object.assign(line.insertCell(), { className: styles[n], textContent: cellText(cells[row], places[n]) });
      });
    }
    const [shown, all] = [body.rows.length, found.length].map((count) => cellText(count, 0));
    figure.querySelector("output").value = `${shown} of ${all} ${box.value ? "matching " : ""}rows`;
    more.hidden = most >= found.length;
  }
  box.oninput = () => show(page);
  more.onclick = () => show(body.rows.length + 100);
}

for (const figure of document.querySelectorAll(".listing")) {
  let parsed;
  const data = () => (parsed ??= dataOf(figure));
  const box = figure.querySelector("input");
  if ("follows" in figure.dataset) {
    const above = (choice) => choice.compareDocumentPosition(figure) & Node.DOCUMENT_POSITION_FOLLOWING;
    [...document.querySelectorAll(".choice select")].findLast(above).addEventListener("change", ({ target }) => {
      parsed = dataOf(figure);
      Object.assign(parsed.columns, parsed.variants[target.value]);
      box.oninput();
    });
  }
  if (box) makeSearchable(figure, box, data);
  figure.querySelector(".data").onclick = () => saveTable(data(), figure.querySelector("h4").textContent);
}

// A table of a few columns that is too wide for the screen shows each cell under its heading instead.
function fitTables() {
  for (const table of document.querySelectorAll(".listing table")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    table.classList.remove("stacked");
    const isStacked = headings.length <= 10 && table.offsetWidth > table.parentElement.clientWidth + 1;
    if (!isStacked || table.closest("figure").querySelector("input")) continue;
    for (const row of table.tBodies[0].rows) [...row.cells].forEach((cell, n) => (cell.dataset.heading = headings[n]));
    table.classList.add("stacked");
  }
}
fitTables();
addEventListener("resize", fitTables);
addEventListener("afterprint", fitTables);
addEventListener("toggle", fitTables, true);

addEventListener("beforeprint", () => {
  for (const table of document.querySelectorAll("table")) {
    table.classList.remove("stacked");
    table.style.cssText = "min-width: 0; width: min-content";
    table.style.cssText = `--on-paper: ${Math.min(1, (1.15 * PAPER.width) / table.offsetWidth)}`;
  }
});
