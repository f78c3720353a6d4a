// What became of each video's cues, and its clock: how far the signing lies from them over time.

const CUE_VERDICTS = Map.groupBy(DATA.cueVerdicts, (row) => row.video);
const CLOCK_SIZE = [120, 18];
const LEAST_CLOCK_SECONDS = 2;

function verdictLine(video) {
  const rows = CUE_VERDICTS.get(video.name) ?? [];
  if (!rows.length) return null;
  const row = rows.find((each) => each.advice) ?? rows[0];
  const aside = row.set_aside.map((name) => `the ${name} does not suit this video`);
  const words = [[row.detail, ...aside].filter(Boolean).join("; "), row.advice]
    .filter(Boolean)
    .join(". ")
    .replaceAll("`", "");
  return html(
    "div",
    { class: "verdict" },
    html(
      "span",
      { class: `badge ${row.is_borne_out ? "sure" : row.verdict.match(/^un|^re|^speech/) ? "fair" : "unsure"}` },
      row.verdict,
    ),
    row.lag_seconds.length && html("span", { class: "muted" }, "cue clock"),
    row.lag_seconds.length && clockChart(row, video),
    html("span", { class: "muted line", title: words }, words),
  );
}

function clockChart({ cue_seconds: times, lag_seconds: lags }, video) {
  const [width, height] = CLOCK_SIZE;
  const reach = Math.max(LEAST_CLOCK_SECONDS, ...lags.map(Math.abs));
  const x = (seconds) => width * clamp((seconds * DATA.rate) / video.frames, 0, 1);
  const y = (lag) => height / 2 - ((height / 2 - 1) * lag) / reach;
  const label = `Cue clock: the cues were moved by ${Math.min(...lags).toFixed(1)} to ${Math.max(...lags).toFixed(1)} s`;
  return svg(
    "svg",
    { class: "clock", width, height, role: "img", "aria-label": label },
    svg("title", {}, label),
    svg("line", { x1: 0, x2: width, y1: y(0), y2: y(0) }),
    svg("polyline", { points: times.map((time, at) => `${x(time)},${y(lags[at])}`).join(" ") }),
  );
}

function verdictCounts() {
  const kinds = [...Map.groupBy(DATA.cueVerdicts, (row) => row.verdict)];
  const counts = kinds.map(([verdict, rows]) => `${number(rows.length)} ${verdict}`).join(", ");
  return (
    kinds.length &&
    html("p", {}, `Verdicts on the captions: ${counts}. `, html("a", { href: "#videos" }, "See each video"))
  );
}
