"use strict";
// page.py defines the structure of `data`.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE_SIZE = 50;
const MIN_LABEL_SCORE = 0.5;
const MAX_EXPANDED_FILES = 5;
const [MARKED, QUOTED, IN_REFERENCE] = [1, 2, 4];
const LINK = /\b(?:https?:\/\/|www\.)[^\s<>"\])]+/g;
const LINK_SYNTAX = /[:/]|\w\.\w/;
const CATEGORY_DESCRIPTIONS = new Map([
  ["removed", "deleted or removed"],
  ["language", "in a language that the model does not cover"],
  ["unreadable", "unreadable to the model"],
  ["hidden", "with abuse in a link, handle or attribute"],
  ["no-span", "toxic with no span found"],
  ["error", "with an error"],
]);

const getElement = (id) => document.getElementById(id);
const formatCount = (count) => count.toLocaleString("en");
const formatScore = (score) => score.toFixed(2);
const describeCategory = (category) => CATEGORY_DESCRIPTIONS.get(category) ?? category;
const isNumeric = (value) => value !== "" && Number.isFinite(Number(value));
const collator = new Intl.Collator("en", { numeric: true });
const compareValues = (a, b) => (isNumeric(a) && isNumeric(b) ? a - b : collator.compare(a, b));

const comments = data.comments.map(parseComment);
const hasToxicity = comments.some((comment) => comment.toxicity !== null);
const filters = listFilters();
const sortKeys = listSortKeys();
// Both are derived from the controls, by `updateComments`.
let thresholds = null;
let matchingComments = [];

function parseComment(comment) {
  const segments = comment.segments.map((segment) => {
    const [text, score = null, style = 0] = [segment].flat();
    return { text, score, style };
  });
  const searchText = segments.map((segment) => segment.text).join("").toLowerCase();
  const searchTextWithoutLinks = searchText.replace(LINK, "\n");
  const columns = new Map(comment.columns);
  return { ...comment, segments, columns, searchText, searchTextWithoutLinks };
}

function listDistinct(getValues) {
  return [...new Set(comments.flatMap(getValues))];
}

// Returns [name, predicate] pairs. The last are those of `data.spans`.
function listFilters() {
  const types = new Set([
    ...data.types.map(([type]) => type),
    ...listDistinct((comment) => comment.typeScores.map(([type]) => type)),
  ]);
  // Another word threshold can put a comment in a category that is empty at the job's.
  const categories = new Set([...Object.keys(data.categories), ...data.outcomes]);
  if (hasToxicity) categories.add("no-span");
  return [
    ["All", () => true],
    ["With spans", hasSpans],
    ...[...types].map((type) => [
      `Span type: ${type}`,
      (comment) => listTypes(comment).includes(type),
    ]),
    ...listDistinct((comment) => Object.keys(comment.labels)).map((label) => [
      `Label: ${label}`,
      (comment) => comment.labels[label] >= MIN_LABEL_SCORE,
    ]),
    ...[...categories].map((category) => [
      describeCategory(category),
      (comment) => listCategories(comment).includes(category),
    ]),
    ...data.spans.map(([text], index) => [
      `Span: ${text}`,
      (comment) => comment.spanIndices.includes(index),
    ]),
  ];
}

// Returns [name, key function] pairs.
function listSortKeys() {
  return [
    ["Priority", (comment) => comment.priority],
    ...(hasToxicity ? [["Toxicity", (comment) => comment.toxicity ?? 0]] : []),
    ["Repeats", (comment) => comment.repeats],
    ...listDistinct((comment) => Object.keys(comment.labels)).map((label) => [
      `Label: ${label}`,
      (comment) => comment.labels[label] ?? 0,
    ]),
    ...listDistinct((comment) => [...comment.columns.keys()]).map((name) => [
      `Column: ${name}`,
      (comment) => comment.columns.get(name) ?? "",
    ]),
  ];
}

// Below the job's word threshold, the relative threshold is off: it would reject the same words
// at every position of the slider. Thus a lower threshold marks a superset of the words.
function readThresholds() {
  const slider = getElement("threshold");
  const isInitial = slider.value === slider.dataset.initialValue;
  const absolute = isInitial ? data.threshold : Number(slider.value);
  const isLowered = absolute < data.threshold;
  const relative = getElement("relative").checked && !isLowered ? data.relativeThreshold : 0;
  // At the job's thresholds the stored spans apply, because the page has only rounded scores.
  const areStored = isInitial && relative === data.relativeThreshold;
  return { absolute, relative, isLowered, areStored };
}

function passesThresholds(comment, score) {
  const { absolute, relative } = thresholds;
  return score !== null && score > absolute && (!relative || score >= relative * comment.maxScore);
}

// Returns whether each segment is marked.
function listMarks(comment) {
  const { segments } = comment;
  if (thresholds.areStored) return segments.map(({ style }) => Boolean(style & MARKED));
  const marks = segments.map(({ score }) => passesThresholds(comment, score));
  const isBlank = (index) => /^[\t\p{Zs}]+$/u.test(segments[index].text);
  return marks.map((isMarked, i) => isMarked || (marks[i - 1] && marks[i + 1] && isBlank(i)));
}

function hasSpans(comment) {
  if (thresholds.areStored) return comment.hasSpans;
  return passesThresholds(comment, comment.maxMarkableScore);
}

function listTypes(comment) {
  if (thresholds.areStored) return comment.types;
  const pairs = comment.typeScores.filter(([, score]) => passesThresholds(comment, score));
  return pairs.map(([type]) => type);
}

// See `Reference.OUTCOMES` for the order of `data.outcomes`.
function getOutcome(comment) {
  const reference = comment.referenceScores;
  if (thresholds.areStored || !reference) return comment.outcome;
  const hasMissing = reference.hasSpans && !passesThresholds(comment, reference.minInside);
  const hasExtra = passesThresholds(comment, reference.maxOutside);
  if (!reference.hasSpans && !hasExtra) return "";
  return data.outcomes[(hasMissing ? 1 : 0) + (hasExtra ? 2 : 0)];
}

function listCategories(comment) {
  return [
    ...comment.flags.filter((flag) => flag !== "no-span"),
    comment.isToxic && !hasSpans(comment) && "no-span",
    comment.error && "error",
    getOutcome(comment),
  ].filter(Boolean);
}

// Returns the search's predicates for an id and for a comment.
function readSearch() {
  const query = getElement("search").value.toLowerCase();
  const trimmedQuery = query.trim();
  const searchesAll = getElement("search-all").checked;
  const searchesLinks = searchesAll || LINK_SYNTAX.test(query);
  // An id can be a link, or `source:row`, whose file name every comment would match.
  const matchesId = (id) =>
    trimmedQuery !== "" &&
    (searchesLinks || !LINK_SYNTAX.test(id)) &&
    id.toLowerCase().includes(trimmedQuery);
  const matchesCell = (value) =>
    searchesAll ? value.toLowerCase().includes(query) : value.toLowerCase() === trimmedQuery;
  const matchesComment = (comment) =>
    (searchesLinks ? comment.searchText : comment.searchTextWithoutLinks).includes(query) ||
    matchesId(comment.id) ||
    comment.repeatIds.some(matchesId) ||
    [...comment.columns.values()].some(matchesCell);
  return { matchesId, matchesComment };
}

// String children become text nodes, so user-supplied text is never parsed as HTML.
function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const isolateText = (child) => createElement("bdi", {}, child);
const createBadge = (text, tag = "span") => createElement(tag, { class: "badge" }, text);
const createField = (name, value) => createElement("span", {}, name, ": ", isolateText(value));

function renderCounts() {
  const rows = [["Comments", data.counts.comments], ["with spans", data.counts.with_spans]];
  for (const [type, count] of data.types) rows.push([`with a span of type ${type}`, count]);
  if (data.counts.skipped) rows.push(["left out as seen before", data.counts.skipped]);
  const categories = new Set([...CATEGORY_DESCRIPTIONS.keys(), ...Object.keys(data.categories)]);
  for (const name of categories) rows.push([describeCategory(name), data.categories[name] ?? 0]);
  for (const [name, count] of rows) {
    const header = createElement("th", { scope: "row" }, name);
    const cell = createElement("td", {}, formatCount(count));
    getElement("counts").append(createElement("tr", {}, header, cell));
  }
}

function renderSkippedFiles() {
  const { skippedFiles, skippedFileCount } = data;
  const details = getElement("skipped-files");
  details.hidden = skippedFileCount === 0;
  details.open = skippedFileCount <= MAX_EXPANDED_FILES;
  const heading = `Input files that were not read: ${formatCount(skippedFileCount)}`;
  details.append(
    createElement("summary", {}, heading),
    ...skippedFiles.map(([name, reason]) =>
      createElement("p", {}, createField(isolateText(name), reason)),
    ),
  );
  if (skippedFileCount > skippedFiles.length) {
    details.append(createElement("p", {}, "manifest.json lists the others."));
  }
}

function renderHistogram() {
  getElement("scores-title").textContent = `Comments by ${hasToxicity ? "toxicity" : "priority"}`;
  const maxHeight = Math.log1p(Math.max(1, ...data.histogram));
  const formatEdge = (index) => (index / data.histogram.length).toFixed(2);
  data.histogram.forEach((count, index) => {
    const title = `${formatEdge(index)} to ${formatEdge(index + 1)}: ${formatCount(count)}`;
    const style = `height: ${(100 * Math.log1p(count)) / maxHeight}%`;
    const bar = createElement("div", { role: "listitem", title, "aria-label": title, style });
    getElement("histogram").append(bar);
  });
}

function renderFrequentSpans() {
  data.spans.forEach(([text, count], index) => {
    const children = [isolateText(text), ` ${formatCount(count)}`];
    const button = createElement("button", { type: "button" }, ...children);
    button.onclick = () => {
      getElement("search").value = "";
      getElement("min-score").value = 0;
      getElement("filter").selectedIndex = filters.length - data.spans.length + index;
      getElement("filter").focus();
      updateComments();
    };
    getElement("spans").append(button);
  });
}

function renderNotes() {
  const { limits } = data;
  const setSentences = (id, ...sentences) => {
    getElement(id).textContent = sentences.filter(Boolean).join(" ");
  };
  setSentences("run", `Method: ${data.method}.`, `Model: ${data.model}.`);
  setSentences(
    "search-help",
    "Search covers the listed comments: their text as shown, a column's whole value, and the ids",
    `of the first ${formatCount(limits.ids)} occurrences of each text.`,
  );
  setSentences(
    "priority-help",
    hasToxicity
      ? "Priority is the toxicity, weighted by severity if the model scores types (threats and " +
          "identity attacks, then insults, then profanity)."
      : "Priority is the top word score.",
    "It is halved if every span is quoted.",
  );
  setSentences(
    "legend",
    "Words are shaded by score.",
    "Spans are bold and underlined; in a quoted reply, italic and dotted.",
    data.reference && `Lines above and below show the ${data.reference} spans.`,
    hasToxicity &&
      data.minToxicity > 0 &&
      `Comments with a toxicity under ${data.minToxicity} have no word scores.`,
    !data.answersAnyThreshold &&
      "These scores answer one word threshold: for others, run with --all-thresholds.",
  );
  const listedCount = comments.reduce((sum, comment) => sum + comment.repeats, 0);
  setSentences(
    "limits",
    `The counts cover every comment. The list holds ${formatCount(listedCount)} of`,
    `${formatCount(data.counts.comments)}: the first ${formatCount(limits.rankedRows)} texts by`,
    `priority, the first ${limits.rowsPerCategory} of each label, type and category, and up to`,
    `${limits.examplesPerSpan} more for each of the commonest spans. It shows`,
    `${formatCount(limits.textLength)} characters and ${limits.columns} columns of a comment at`,
    "most, and only the first of repeats. toxspans export has them all.",
  );
}

function initializeControls() {
  for (const [id, options] of [["filter", filters], ["sort", sortKeys]]) {
    getElement(id).append(...options.map(([name]) => createElement("option", {}, name)));
    getElement(id).onchange = updateComments;
  }
  for (const id of ["search", "search-all", "min-score", "threshold", "relative"]) {
    getElement(id).oninput = updateComments;
  }
  const slider = getElement("threshold");
  if (data.threshold < 0) slider.min = -1;
  slider.value = data.threshold;
  slider.dataset.initialValue = slider.value; // The slider rounds the value to its step.
  slider.disabled = getElement("relative").disabled = !data.answersAnyThreshold;
  getElement("relative-option").hidden = !data.relativeThreshold;
  getElement("relative-name").textContent =
    `Mark only words with at least ${data.relativeThreshold} of the comment's top score`;
  // After Back or a reload, a browser restores the controls once this script has run, and fires
  // no input event. A persisted page has kept its list.
  window.onpageshow = (event) => {
    if (!event.persisted) updateComments();
  };
  getElement("show-more").onclick = () => {
    const items = getElement("comments").children;
    const firstNewIndex = items.length;
    renderNextPage();
    items[firstNewIndex].focus();
  };
}

function renderSegment({ text, score, style }, isMarked) {
  if (!isMarked && !(style & IN_REFERENCE) && !(score > 0)) return text;
  const classes = `${style & QUOTED ? "quoted" : ""} ${style & IN_REFERENCE ? "reference" : ""}`;
  const shading = score > 0 && {
    title: `word score ${score}`,
    style: `--score: ${Math.min(score, 1)}`,
  };
  return createElement(isMarked ? "mark" : "span", { class: classes, ...shading }, text);
}

function renderMetadata(comment, marks) {
  const items = [createField("id", comment.id)];
  const { matchesId } = readSearch();
  const repeatId = matchesId(comment.id) ? undefined : comment.repeatIds.find(matchesId);
  if (repeatId !== undefined) items.push(createField("id of a repeat", repeatId));
  items.push(
    ...listCategories(comment).map((category) => createBadge(describeCategory(category))),
    ...listTypes(comment).map((type) => createBadge(type, "bdi")),
  );
  if (comment.repeats > 1) items.push(createBadge(`${formatCount(comment.repeats)} times`));
  if (comment.segments.some(({ style }, index) => marks[index] && style & QUOTED)) {
    items.push(createBadge("quoted"));
  }
  if (comment.error) items.push(isolateText(comment.error));
  if (comment.toxicity !== null) {
    items.push(isolateText(`toxicity ${formatScore(comment.toxicity)}`));
  }
  for (const [label, score] of Object.entries(comment.labels)) {
    // The score of the explained label is the toxicity.
    if (label === data.label || score < MIN_LABEL_SCORE) continue;
    items.push(isolateText(`${label} ${formatScore(score)}`));
  }
  for (const [name, value] of comment.columns) {
    const linkAttributes = { href: value, rel: "noopener noreferrer", target: "_blank" };
    const isUrl = /^https?:\/\/\S+$/i.test(value);
    const content = isUrl ? createElement("a", linkAttributes, value) : value;
    items.push(createField(isolateText(name), content));
  }
  return createElement("p", { class: "metadata" }, ...items.flatMap((item) => [item, " "]));
}

function renderComment(comment) {
  const marks = listMarks(comment);
  const nodes = comment.segments.map((segment, index) => renderSegment(segment, marks[index]));
  const text = createElement("p", { class: "text", dir: "auto" }, ...nodes);
  const value = comment.error ? "none" : formatScore(comment.priority);
  const priority = createElement(
    "div",
    {},
    createElement("span", { class: "score" }, value),
    createElement("span", { class: "score-name" }, "priority"),
  );
  const body = createElement("div", {}, text, renderMetadata(comment, marks));
  return createElement("li", { tabindex: -1 }, priority, body);
}

function renderNextPage() {
  const list = getElement("comments");
  const start = list.children.length;
  list.append(...matchingComments.slice(start, start + PAGE_SIZE).map(renderComment));
  getElement("show-more").hidden = start + PAGE_SIZE >= matchingComments.length;
  getElement("status").textContent =
    `Showing ${formatCount(list.children.length)} of ${formatCount(matchingComments.length)}.`;
}

function renderSliderValue(id, value) {
  // The job's threshold can have more digits than the slider's step.
  const text = Number(formatScore(value)) === value ? formatScore(value) : String(value);
  getElement(`${id}-value`).textContent = text;
  getElement(id).setAttribute("aria-valuetext", text);
}

function updateComments() {
  thresholds = readThresholds();
  const minPriority = Number(getElement("min-score").value);
  // The comparison is with the rounded value that is shown. A top word score can be negative.
  const reachesMinPriority = ({ priority }) =>
    minPriority === 0 || Number(formatScore(priority)) >= minPriority;
  const [, matchesFilter] = filters[getElement("filter").selectedIndex];
  const [, getSortKey] = sortKeys[getElement("sort").selectedIndex];
  matchingComments = comments
    .filter(reachesMinPriority)
    .filter(readSearch().matchesComment)
    .filter(matchesFilter)
    .sort((a, b) => compareValues(getSortKey(b), getSortKey(a)) || b.priority - a.priority);
  renderSliderValue("min-score", minPriority);
  renderSliderValue("threshold", thresholds.absolute);
  // Unlike `hidden`, this does not move the list while the slider is dragged.
  getElement("relative-option").style.visibility = thresholds.isLowered ? "hidden" : "";
  getElement("comments").replaceChildren();
  renderNextPage();
}

renderSkippedFiles();
renderCounts();
renderHistogram();
renderFrequentSpans();
renderNotes();
initializeControls();
updateComments();
