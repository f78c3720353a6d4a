// What was left out, by cause, with what else failed and the corrections that are not in force.

const ROWS_AT_A_TIME = 100;
const TONES = { failed: "unsure", "left out": "left-out" };

// A row is [video, text, reason]. The table is built when it is opened, and grows on request.
function causeGroup({ label, title, remedy, rows }) {
  const sentences = rows.filter(([, text]) => text !== null).length;
  const videos = counted(new Set(rows.map(([video]) => video)).size, "video");
  const summary = html(
    "summary",
    {},
    tagOf(label, TONES[label] ?? "fair"),
    html("span", { class: "reason", dir: "auto" }, title),
    html("span", { class: "muted" }, sentences ? `${counted(sentences, "sentence")} in ${videos}` : videos),
    html("span", { class: "remedy muted" }, ...withCode(remedy)),
  );
  const group = html("details", { class: "card group" }, summary, html("div"));
  const showFirst = (count) => {
    const shown = rows.slice(0, count).map(([video, text, reason]) => [video, text ?? "(the whole file)", reason]);
    const more = html("button", { type: "button" }, `Show more (${number(rows.length - count)} left)`);
    more.onclick = () => showFirst(2 * count);
    group.lastChild.replaceChildren(table(["Video", "Sentence", "Reason"], shown), rows.length > count ? more : "");
  };
  group.addEventListener("toggle", () => showFirst(ROWS_AT_A_TIME), { once: true });
  return group;
}

function drawRejected() {
  const words = searchedFor("rejected-search");
  const matches = (row) => (row.words ??= folded(row.join("\n"))).includes(words);
  const all = [...DATA.rejected, ...DATA.troubles];
  const isHeading = ({ label, title, remedy }) => folded(`${label}\n${title}\n${remedy}`).includes(words);
  const found = all.map((group) => (isHeading(group) ? group : { ...group, rows: group.rows.filter(matches) }));
  const groups = found.filter(({ rows }) => rows.length);
  const lead = DATA.rejected.length
    ? "Every sentence is either a pair or listed here, as in rejected.parquet. Failures are tried again on the next run."
    : "Nothing was rejected: every sentence became a pair.";
  setText("rejected-lead", words && !groups.length ? noMatch("rejected-search") : lead);
  byId("rejected-search").hidden = !all.length;
  byId("causes").replaceChildren(...groups.map(causeGroup));
  if (words) for (const group of byId("causes").children) group.open = true;
}

byId("rejected-search").oninput = drawRejected;
