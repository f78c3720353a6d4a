// The list of videos, each with its timeline.

const videoList = new VirtualList(byId("video-list"), 140, videoRow, paintVideoRow);

function videoRow(video) {
  const left = video.sentences.length - video.pairs.length;
  const facts = [
    duration(video.frames),
    counted(video.pairs.length, "pair"),
    left && `${number(left)} left out`,
    video.confidence !== null && `mean confidence ${percent(video.confidence)}`,
  ];
  const name = html("button", { type: "button", class: "link", dir: "auto" }, video.name);
  name.disabled = !video.sentences.length;
  name.onclick = () => openSentence(video.sentences[0]);
  return html(
    "div",
    { class: "video" },
    html("div", { class: "heading" }, name, html("span", { class: "muted" }, facts.filter(Boolean).join(" · "))),
    verdictLine(video),
    html("canvas", { role: "img", "aria-label": "Timeline. The video's name opens its pairs." }),
  );
}

function paintVideoRow(row, video) {
  const canvas = row.querySelector("canvas");
  const timeline = new Timeline(canvas, video, [0, video.frames]);
  timeline.draw();
  const under = (event) => nearestPair(video, timeline.frameAt(event));
  canvas.onpointermove = (event) => {
    const pair = under(event);
    canvas.title = pair ? `${labelOf(pair)} · ${pair.text}` : "";
  };
  canvas.onclick = (event) => under(event) && openSentence(under(event));
}

function nearestPair(video, frame) {
  const distance = (pair) => {
    const span = shownSpan(pair);
    return span ? Math.max(span[START] - frame, frame - span[END]) : Infinity;
  };
  return video.pairs.reduce((best, pair) => (distance(pair) < distance(best) ? pair : best), video.pairs[0]);
}

function listVideos() {
  const wanted = searchedFor("video-search");
  const videos = VIDEOS.filter((video) => folded(video.name).includes(wanted));
  if (byId("video-order").value === "confidence") videos.sort((a, b) => a.confidence - b.confidence);
  setNote("no-video", wanted && !videos.length ? noMatch("video-search") : "");
  videoList.show(videos);
}

byId("video-search").oninput = byId("video-order").onchange = listVideos;
