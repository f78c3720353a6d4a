// Totals, how the pairs were cut, and how far to trust them.

const DECODERS = {
  align: "The aligner gave each sentence a span, in order, from its length, its caption times if it has any, and",
  segopt: "SegOpt cut each video into segments, which were paired with the sentences by position. It used",
  proportional: "Each sentence got a share of its video in proportion to its length. This is the blind baseline.",
  cues: "The videos were cut at the caption times. Signing often lags the captions, and nothing here allows for that.",
};

const paragraph = (...parts) => html("p", {}, ...parts);
const usedScorer = () => ["align", "segopt"].includes(DATA.provenance.decoder);
const sentencesIn = (groups) => sum(groups.map(({ rows }) => rows.filter(([, text]) => text !== null).length));

function totals() {
  const sure = CONFIDENCES.filter((confidence) => confidence >= DATA.sure).length;
  const paired = VIDEOS.filter((video) => video.pairs.length);
  const frames = sum(PAIRS.map(({ span }) => span[1] - span[0]));
  return [
    ["Pairs", number(PAIRS.length), `${duration(frames)} in all`],
    ["Videos with pairs", number(paired.length), `${duration(sum(paired.map((video) => video.frames)))} in all`],
    CONFIDENCES.length && ["Sure pairs", number(sure), `confidence ${percent(DATA.sure)} or more`],
    [
      "Rejected sentences",
      number(sentencesIn(DATA.rejected)),
      DATA.rejected.length && html("a", { href: "#rejected" }, "See why"),
    ],
    [
      "Corrections",
      number(SENTENCES.filter((sentence) => sentence.imported).length),
      html("a", { href: "#review" }, "Review the pairs"),
    ],
  ]
    .filter(Boolean)
    .map(([title, value, detail]) =>
      html("div", { class: "card" }, html("dt", {}, title), html("dd", {}, html("b", {}, value), detail)),
    );
}

function alerts() {
  const videosIn = (groups) => new Set(groups.flatMap(({ rows }) => rows.map(([name]) => name))).size;
  const failed = videosIn(DATA.rejected.filter((group) => group.label === "failed"));
  const troubles = [
    failed && `${counted(failed, "file")} could not be cut in full.`,
    ...DATA.troubles.map(({ title, rows }) => `${title}: ${number(rows.length)}.`),
  ].filter(Boolean);
  const synthetic =
    "This is the demo. Its videos are synthetic and far easier than real signing, so no figure here holds for yours.";
  return [
    DATA.synthetic && html("p", { class: "note" }, synthetic),
    ...troubles.map((text) => html("p", { class: "note" }, `${text} `, html("a", { href: "#rejected" }, "See why"))),
  ];
}

function method() {
  const { decoder, scorer, min_confidence: threshold, length_bias: bias } = DATA.provenance;
  const cued = SENTENCES.filter((sentence) => sentence.cue).length;
  return [
    paragraph(DECODERS[decoder], usedScorer() && ` the evidence of ${scorer}.`),
    paragraph(
      cued
        ? `Captions gave times for ${number(cued)} of ${counted(SENTENCES.length, "sentence")}.`
        : "The captions had no times.",
    ),
    verdictCounts(),
    threshold && paragraph(`Pairs with a confidence below ${threshold} were rejected.`),
    bias && paragraph(`${bias}.`),
    PAIRS.length && !PAIRS.some((pair) => pair.clip) && paragraph("No clips were written."),
    paragraph(
      "To improve the result, ",
      html("a", { href: "#review" }, "review the least sure pairs"),
      ", save your decisions, and give that file to ",
      html("code", {}, "sslsdata import-corrections"),
      ".",
      decoder === "align" && " Each corrected pair also helps to place its neighbours.",
    ),
  ];
}

function drawOverview() {
  filled(byId("totals"), {}, totals());
  filled(byId("alerts"), {}, alerts());
  filled(byId("method"), {}, method());
  filled(byId("trust"), {}, trust());
  for (const [id, chart] of Object.entries({ precision: precisionChart, histogram: confidenceChart })) {
    if (DATA.precision.points.length) filled(byId(id), {}, chart());
    else byId(id).hidden = true;
  }
}
