// Searching, sorting and saving tables. Their data is unpacked when it is first wanted.
const FORMATS = [];
const FILTERS = "Words, =word, !=word, = for blank, >10, <=2020-06 or 10..20";
const LONGEST_CELL = 300; // As in listings.py.

function cellText(value, places) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return String(value ?? "");
  if (places === null) return String(Number.isInteger(value) ? value : Number(value.toPrecision(12)));
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places, signDisplay: "negative" };
  return (FORMATS[places] ??= new Intl.NumberFormat("en-US", digits)).format(value);
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const isBlank = (value) => value == null || value === "";
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

// A figure is found as it is shown, and as it is stored.
const searched = (value, places) =>
  typeof value === "number" ? `${cellText(value, places)}\n${value}` : folded(cellText(value));

// The rows with the words together in one cell, where "Part 1" is not "Part 10". Failing that, with all the words.
function matching(rows, lines, text) {
  const words = folded(text).trim().split(/\s+/);
  const phrase = words.join(" ").replace(/[^\p{L}\p{N} ]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);
  const together = new RegExp(phrase + (words.length > 1 && /\d$/.test(words.at(-1)) ? "(?!\\d)" : ""), "u");
  const found = lines.some((line) => together.test(line));
  return rows.filter((row) => (found ? together.test(lines[row]) : words.every((word) => lines[row].includes(word))));
}

// A number, or text that is one, such as "1,200" and "12%".
function numberIn(value) {
  if (typeof value === "number") return value;
  const figure = /^[$£€]?([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?)%?$/.exec(value ?? "");
  return figure ? parseFloat(figure[1].replaceAll(",", "")) : NaN;
}

// The rows that pass a column's filter, which is one of the FILTERS.
function filtered(rows, cells, places, text) {
  const range = /^([^<>=!]+?)\.\.(.+)$/.exec(text);
  if (range) return filtered(filtered(rows, cells, places, `>=${range[1]}`), cells, places, `<=${range[2]}`);
  const [, sign, wanted] = /^([<>!]?=|[<>]|)\s*(.*)$/.exec(text);
  const [number, word] = [numberIn(wanted), folded(wanted)];
  const isNumeric = cells.some((value) => typeof value === "number");
  if (!sign && !(isNumeric && number === number)) {
    return matching(rows, cells.map((value) => searched(value, places)), wanted);
  }
  const equals = (value) =>
    folded(cellText(value, places)) === word || (isNumeric && (value === number || numberIn(cellText(value, places)) === number));
  if (!/[<>]/.test(sign)) return rows.filter((row) => equals(cells[row]) !== (sign === "!="));
  if (!wanted) return rows;
  // A date is compared as far as the filter goes, so "<=2020" takes in all of 2020.
  const isDate = (value) => /^\d{4}-\d\d/.test(value);
  const side = (value) =>
    number === number && !isDate(value) ? numberIn(value) - number : inOrder(folded(String(value)).slice(0, word.length), word);
  const passes = (found) => (found === 0 ? sign.endsWith("=") : sign[0] === "<" ? found < 0 : found > 0);
  return rows.filter((row) => !isBlank(cells[row]) && passes(side(cells[row])));
}

// Numbers come before words, and blanks last, in either direction.
function sorted(rows, cells, direction) {
  const numbers = cells.map(numberIn);
  const kind = (row) => (isBlank(cells[row]) ? 2 : Number(isNaN(numbers[row])));
  const within = (a, b) => (kind(a) ? inOrder(cells[a], cells[b]) : numbers[a] - numbers[b]);
  return rows.toSorted((a, b) => kind(a) - kind(b) || direction * within(a, b));
}

class Listing {
  constructor(figure) {
    this.figure = figure;
    this.title = figure.querySelector("h4").textContent + (figure.dataset.part ?? "");
    figure.querySelector(".data").onclick = async () => saveTable(await this.data(), this.title);
    this.box = figure.querySelector(".search input");
    if (!this.box) return;
    this.headers = [...figure.querySelectorAll("th")];
    this.body = figure.querySelector("tbody");
    this.page = this.body.rows.length;
    this.box.onfocus = () => this.data();
    this.box.oninput = () => this.show(this.page);
    this.addFilters();
    for (const header of this.headers) header.onclick = () => this.sortBy(header);
    figure.querySelector(".more").onclick = () => this.show(this.body.rows.length + 100);
    figure.querySelector(".found").onclick = () => this.saveFound();
    if ("follows" in figure.dataset) this.followChoice();
  }

  async data() {
    const { packed, ...data } = (this.embedded ??= dataOf(this.figure));
    this.whole ??= packed ? unpacked(packed).then(JSON.parse) : data;
    const whole = await this.whole;
    return { ...whole, columns: Object.assign([...whole.columns], whole.variants?.[this.variant]) };
  }

  addFilters() {
    const row = Object.assign(this.figure.querySelector("thead").insertRow(), { className: "filters" });
    this.filters = this.headers.map(({ textContent }) => {
      const about = { placeholder: "Filter", ariaLabel: `Filter: ${textContent}`, title: FILTERS, oninput: this.box.oninput };
      return row.insertCell().appendChild(Object.assign(document.createElement("input"), about));
    });
  }

  followChoice() {
    const above = (choice) => choice.compareDocumentPosition(this.figure) & Node.DOCUMENT_POSITION_FOLLOWING;
    [...document.querySelectorAll(".choice select")].findLast(above).addEventListener("change", ({ target }) => {
      this.variant = target.value;
      this.lines = null;
      this.show(this.page);
    });
  }

  sortBy(header) {
    const next = { ascending: "descending", descending: null }[header.ariaSort];
    for (const other of this.headers) other.ariaSort = null;
    header.ariaSort = next === undefined ? "ascending" : next;
    this.show(this.body.rows.length || this.page);
  }

  found({ columns, places }) {
    let rows = [...columns[0].keys()];
    this.filters.forEach(({ value }, n) => {
      if (value.trim()) rows = filtered(rows, columns[n], places[n], value.trim());
    });
    if (this.box.value.trim()) {
      this.lines ??= columns[0].map((_, row) => columns.map((cells, n) => searched(cells[row], places[n])).join("\n"));
      rows = matching(rows, this.lines, this.box.value);
    }
    const by = this.headers.findIndex((header) => header.ariaSort);
    return by < 0 ? rows : sorted(rows, columns[by], this.headers[by].ariaSort === "ascending" ? 1 : -1);
  }

  async show(most) {
    const data = await this.data();
    const found = this.found(data);
    this.body.replaceChildren();
    for (const row of found.slice(0, most)) {
      const line = this.body.insertRow();
      data.columns.forEach((cells, n) => {
        const text = cellText(cells[row], data.places[n]);
        const textContent = text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
        Object.assign(line.insertCell(), { className: this.headers[n].className, textContent });
      });
    }
    const isNarrowed = [this.box, ...this.filters].some(({ value }) => value.trim());
    const [shown, all] = [this.body.rows.length, found.length].map((count) => cellText(count, 0));
    this.figure.querySelector("output").value = `${shown} of ${all} ${isNarrowed ? "matching " : ""}rows${this.figure.dataset.part ?? ""}`;
    this.figure.querySelector(".more").hidden = most >= found.length;
    this.figure.querySelector(".found").hidden = !isNarrowed;
  }

  async saveFound() {
    const data = await this.data();
    const rows = this.found(data);
    saveTable({ ...data, columns: data.columns.map((cells) => rows.map((row) => cells[row])) }, `Matching rows of ${this.title}`);
  }
}

for (const figure of document.querySelectorAll(".listing")) new Listing(figure);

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
