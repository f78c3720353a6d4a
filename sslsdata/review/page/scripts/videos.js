// The list of videos, each with the verdict on its captions, its caption timing and its timeline.

const VIDEOS_AT_A_TIME = 50;
const VERDICT_ROWS = new Map(DATA.verdicts?.map((row) => [row.video, row]));
const VERDICT_MEANINGS = {
  confirmed: "The video confirms the caption times",
  repaired: "The caption times were off, and were shifted or stretched to fit",
  "speech-timed": "The sentences were timed by the speech",
  unconfirmed: "The caption times were used, but the video could not confirm them",
  untimed: "No caption times were used",
  contradicted: "The video speaks against the captions",
  "no signer": "No signing was seen",
  copy: "The footage is also in another video, and exports hold each sentence once",
};
let unlistedVideos = [];

const kindsOf = (video) => [VERDICT_ROWS.get(video.name)?.verdict, video.copyOf && "copy"].filter(Boolean);
const verdictLine = (...parts) => html("p", { class: "verdict" }, ...parts);

// Pairs of a verdict, or "copy", and its number of videos.
const countedKinds = () => [...Map.groupBy(VIDEOS.flatMap(kindsOf), String)].map(([kind, all]) => [kind, all.length]);

function verdictLines(video) {
  const row = VERDICT_ROWS.get(video.name);
  if (!row) return [];
  const tone = row.is_borne_out ? "sure" : ["contradicted", "no signer"].includes(row.verdict) ? "unsure" : "fair";
  const placed = row.is_borne_out && row.verdict === "untimed" && "the sentences were placed by their words";
  const meaning = [VERDICT_MEANINGS[row.verdict], row.detail || placed].filter(Boolean).join(": ");
  const unused = row.set_aside.map((name) => ` The ${name} did no better than chance here, and was not used.`);
  const remedy = "If only its caption times are wrong, cut this one video without them: ";
  const lags = new Set(row.lags.map((lag) => lag.toFixed(1)));
  const moved = `Over the video, the caption times were moved by ${[...lags].join(" to ")} s.`;
  return [
    verdictLine(tagOf(row.verdict, tone), ` ${meaning}. `, ...withCode(row.advice), ...unused),
    row.command && verdictLine(remedy, html("code", {}, row.command)),
    row.lags.some(Boolean) && html("p", { class: "timing muted" }, moved),
  ];
}

function videoRow(video) {
  const left = video.pieces.flatMap((piece) => piece.original).length - video.pairs.length;
  const facts = [
    duration(video.frames),
    counted(video.pairs.length, "pair"),
    left && `${number(left)} left out`,
    video.confidence !== null && `mean confidence ${percent(video.confidence)}`,
  ];
  const [first, name] = [video.sentences[0], html("bdi", {}, video.name)];
  const title = html("b", {}, first ? link("review", name, () => openSentence(first)) : name);
  return html(
    "div",
    { class: "card video", role: "listitem" },
    html("div", {}, title, " ", html("span", { class: "muted" }, facts.filter(Boolean).join(" · "))),
    video.copyOf && verdictLine(tagOf("copy"), " It shares footage with ", html("bdi", {}, video.copyOf), "."),
    ...verdictLines(video),
    timelineOf(video),
  );
}

// A canvas gets its size whenever its page is shown, so it is drawn with the newest decisions.
function timelineOf(video) {
  const canvas = html("canvas", { role: "img", "aria-label": "Timeline. A click opens the pair under it." });
  new ResizeObserver(() => new Timeline(canvas, video, [0, video.frames]).draw()).observe(canvas);
  canvas.onclick = ({ offsetX }) => {
    const frame = (video.frames * offsetX) / canvas.clientWidth;
    const pair = video.sentences.find((each) => shownSpan(each)?.[END] > frame);
    if (pair) openSentence(pair);
  };
  return canvas;
}

function showMoreVideos() {
  byId("video-list").append(...unlistedVideos.splice(0, VIDEOS_AT_A_TIME).map(videoRow));
  setText("more-videos", unlistedVideos.length ? `Show more (${number(unlistedVideos.length)} left)` : "");
}

function listVideos() {
  const [wanted, kind] = [searchedFor("video-search"), byId("video-verdict").value];
  unlistedVideos = VIDEOS.filter(
    (video) => folded(video.name).includes(wanted) && (!kind || kindsOf(video).includes(kind)),
  );
  if (byId("video-order").value === "confidence") unlistedVideos.sort((a, b) => a.confidence - b.confidence);
  setText("no-video", wanted && !unlistedVideos.length ? noMatch("video-search") : "");
  byId("video-list").replaceChildren();
  showMoreVideos();
}

function drawVideos() {
  const options = countedKinds().map(([kind, count]) => html("option", { value: kind }, `${kind} (${number(count)})`));
  byId("video-verdict").append(...options);
  byId("video-verdict").hidden = !options.length;
  byId("video-search").oninput = byId("video-order").onchange = byId("video-verdict").onchange = listVideos;
  byId("more-videos").onclick = showMoreVideos;
  listVideos();
}
