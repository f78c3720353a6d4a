// What was left out, grouped by the kind of reason, and the corrections that are not in force.

const ROWS_AT_A_TIME = 100;

// A row is [video, text, reason]. The table is built when it is opened, and grows on request.
function reasonGroup(tone, label, title, rows) {
  const sentences = rows.filter(([, text]) => text !== null).length;
  const videos = counted(new Set(rows.map(([video]) => video)).size, "video");
  const summary = html(
    "summary",
    {},
    html("span", { class: `badge ${tone}` }, label),
    html("span", { class: "reason", dir: "auto" }, title),
    html("span", { class: "muted" }, sentences ? `${counted(sentences, "sentence")} in ${videos}` : videos),
  );
  const group = html("details", { class: "card group" }, summary);
  const showFirst = (count) => {
    const shown = rows.slice(0, count).map(([video, text, reason]) => [video, text ?? "(the whole file)", reason]);
    const more = html("button", { type: "button" }, `Show more (${number(rows.length - count)} left)`);
    more.onclick = () => showFirst(2 * count);
    while (summary.nextSibling) summary.nextSibling.remove();
    filled(group, {}, [table(["Video", "Sentence", "Reason"], shown), rows.length > count && more]);
  };
  group.addEventListener("toggle", () => showFirst(ROWS_AT_A_TIME), { once: true });
  return group;
}

function drawRejected() {
  const groups = DATA.rejected.map(({ failed, rows }) => {
    const reason = rows[0][2] + (rows.some((row) => row[2] !== rows[0][2]) ? " (and the like)" : "");
    return reasonGroup(failed ? "unsure" : "left-out", failed ? "failed" : "left out", reason, rows);
  });
  if (DATA.unapplied.length) {
    groups.unshift(reasonGroup("fair", "corrections", "Kept, but not in force now", DATA.unapplied));
  }
  const lead = DATA.rejected.length
    ? "Every sentence is either a pair or listed here, as in rejected.parquet. Failures are tried again on the next run."
    : "Nothing was rejected: every sentence became a pair.";
  filled(byId("rejected-page"), {}, [html("p", { class: "muted" }, lead), ...groups.slice(0, 1000)]);
  if (groups.length > 1000) byId("rejected-page").append(paragraph("The rarer reasons are in rejected.parquet."));
  if (groups.length) groups[0].open = true;
}
