// Sign segments: how far they shorten the pairs and, for a few pairs, filmstrips and maps of tokens against words.

function filmstrip(example) {
  const bands = example.strips.map((src, place) => {
    const frames = counted(example.edges[place + 1] - example.edges[place], "frame");
    return html(
      "figure",
      { class: example.fallback[place] ? "band fallback" : "band" },
      html("figcaption", {}, html("b", {}, `${place + 1}`), ` · ${frames}`),
      html("img", { src, alt: `Frames of segment ${place + 1}` }),
    );
  });
  return html("div", { class: "filmstrip" }, ...bands);
}

function wordMap({ words, similarities }) {
  const values = similarities.flat().sort((a, b) => a - b);
  const [usual, most] = [values[values.length >> 1], values.at(-1)];
  const cell = (value) => {
    const node = html("td", { title: value.toFixed(2) });
    node.style.setProperty("--share", `${100 * clamp((value - usual) / (most - usual || 1), 0, 1)}%`);
    return node;
  };
  const numbers = similarities[0].map((_, place) => html("th", { scope: "col" }, `${place + 1}`));
  const row = (word, place) =>
    html("tr", {}, html("th", { scope: "row", dir: "auto" }, word), ...similarities[place].map(cell));
  return html(
    "table",
    { class: "word-map" },
    html("caption", { class: "muted" }, "Tokens against words. A stronger colour is a better match."),
    html("thead", {}, html("tr", {}, html("td"), ...numbers)),
    html("tbody", {}, ...words.map(row)),
  );
}

function signExample(example) {
  const [start, end] = [example.edges[0], example.edges.at(-1)];
  const counts = `${counted(end - start, "frame")}, ${counted(example.fallback.length, "token")}`;
  return html(
    "article",
    { class: "card" },
    html("h2", { dir: "auto" }, example.text),
    html("p", { class: "muted" }, html("bdi", {}, example.video), `, ${clock(start)} to ${clock(end)}: ${counts}`),
    filmstrip(example),
    example.map && wordMap(example.map),
  );
}

function drawSigns() {
  const head = ["Split", "Pairs", "Mean frames", "Mean tokens", "Reduction ratio", "Fallback tokens"];
  const row = ({ split, pairs, frames, tokens, ratio, fallback }) => [
    split,
    number(pairs),
    frames.toFixed(1),
    tokens.toFixed(1),
    ratio.toFixed(3),
    percent(fallback),
  ];
  setText("sign-source", DATA.signs.source);
  byId("sign-totals").append(table(head, DATA.signs.table.map(row)));
  listSigns();
}

// The page holds frames of a few pairs only. For any other that is found, it gives the command that adds them.
function listSigns() {
  const [words, { examples, options = "" }] = [searchedFor("sign-search"), DATA.signs];
  const found = words ? PAIRS.filter((pair) => hasWords(pair, words)) : [];
  const shown = examples.filter(({ id, video, text }) => folded(`${text}\n${video}\n${id ?? ""}`).includes(words));
  const others = found.filter((pair) => !shown.some(({ id }) => id === pair.id));
  const command = ({ id }) => html("code", {}, commandOf(`tokenize-signs ${options} --show ${id}`));
  const rows = others.slice(0, ROWS_AT_A_TIME).map((pair) => [pair.piece.video.name, pair.text, command(pair)]);
  const share = `${number(examples.length)} of the ${counted(PAIRS.length, "pair")}`;
  const lead = `This is a sample of ${share}. Search for any other.`;
  setText("sign-lead", words && !shown.length && !others.length ? noMatch("sign-search") : lead);
  const head = ["Video", `${counted(others.length, "other pair")} found`, "To see its signs, run"];
  const rest = others.length ? html("article", { class: "card" }, table(head, rows)) : "";
  byId("sign-examples").replaceChildren(...shown.map(signExample), rest);
}

byId("sign-search").oninput = listSigns;
