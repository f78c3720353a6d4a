// Building elements and wording numbers. Strings become text nodes, so no caption or name is ever read as markup.

const byId = (id) => document.getElementById(id);

// Children that are false or empty are left out.
function html(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

// In a narrow window, a table scrolls by itself.
function table(head, rows, kind = "") {
  const cell = (value) => html("td", { dir: "auto" }, ...[value].flat());
  const titles = html("thead", {}, html("tr", {}, ...head.map((title) => html("th", { scope: "col" }, title))));
  const body = html("tbody", {}, ...rows.map((row) => html("tr", {}, ...row.map(cell))));
  return html("div", { class: "table" }, html("table", { class: kind }, titles, body));
}

const paragraph = (...parts) => html("p", {}, ...parts);
const aside = (...parts) => html("p", { class: "muted" }, ...parts);
const tagOf = (text, tone = "plain") => html("span", { class: `badge ${tone}` }, text);
// Our own messages put commands between backticks.
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));

// Live regions speak whenever they are written to, so equal text is left alone.
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
// Rounded down, so that nothing reads as more confident than it is.
const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;
const folded = (text) => text.normalize("NFC").toLowerCase();
const searchedFor = (id) => folded(byId(id).value.trim());
const noMatch = (id) => `Nothing matches “${byId(id).value.trim()}”.`;

// Every time in a video is written so: 1:04.20. See `clock` in store/corrections.py.
function clock(frames) {
  const minutes = Math.floor(frames / DATA.rate / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${head}:${((frames / DATA.rate) % 60).toFixed(2).padStart(5, "0")}`;
}

function duration(frames) {
  const seconds = frames / DATA.rate;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return seconds < 3600 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
