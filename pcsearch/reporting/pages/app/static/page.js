"use strict";

const settings = JSON.parse(document.body.dataset.settings);
const byId = (id) => document.getElementById(id);
const newBatch = () => ({ header: "", lines: [], taken: 0, failed: 0, flagged: 0, others: 0, over: 0 });
let batch = newBatch();
let queue = Promise.resolve();

function made(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// A rounded 100% would claim a certainty that no model has.
function percent(probability) {
  if (probability > 0.99) return "over 99%";
  if (probability < 0.01) return "under 1%";
  return `${Math.round(100 * probability)}%`;
}

function showStatus() {
  const waiting = batch.taken - batch.lines.length - batch.failed;
  const parts = [
    [batch.lines.length, "answered"],
    [batch.flagged, "of them flagged"],
    [waiting, "to go"],
    [batch.failed, "not read, and not in the table"],
    [batch.others, "left out as no image"],
    [batch.over, `left out past the limit of ${settings.images}: save, clear and add them again`],
  ];
  const said = parts.filter(([count]) => count).map((part) => part.join(" "));
  byId("status").textContent = said.join(", ");
  byId("save").disabled = waiting > 0 || !batch.lines.length;
  byId("clear").disabled = !said.length;
  byId("legend").hidden = !batch.lines.length;
}

async function ask(name, file) {
  if (file.size > settings.bytes) return { error: "It is over the limit. Cut it into smaller fields." };
  try {
    const options = { method: "POST", body: file, headers: { "X-Token": settings.token } };
    return await (await fetch(`answer?name=${encodeURIComponent(name)}`, options)).json();
  } catch {
    return { error: "The app does not answer. Start `pcsearch app` and load this page again." };
  }
}

function cardOf(name, result) {
  const card = byId("card").content.firstElementChild.cloneNode(true);
  card.querySelector("h2").textContent = name;
  if (result.error || result.flag) {
    const textContent = result.error ?? `Do not trust this answer: ${result.flag}.`;
    Object.assign(card.querySelector(".flag"), { hidden: false, textContent });
    card.className = "flagged";
  }
  if (result.error) return card;
  for (const [alt, content] of [["The image", result.picture], ["Its heat map", result.heat]]) {
    if (content) card.querySelector(".pictures").append(made("img", { alt, src: `data:image/jpeg;base64,${content}` }));
  }
  for (const [label, probability] of result.probabilities) {
    if (label === result.prediction) card.querySelector(".answer").textContent = `${label}: ${percent(probability)}`;
    const row = card.querySelector("table").insertRow();
    for (const content of [label, made("progress", { value: probability }), percent(probability)]) {
      row.insertCell().append(content);
    }
  }
  card.querySelector(".rule").textContent = result.rule ?? "";
  return card;
}

async function answer(own, name, file) {
  if (own !== batch) return;
  const result = await ask(name, file);
  if (own !== batch) return; // it was cleared meanwhile
  if (result.error) {
    batch.failed += 1;
  } else {
    batch.header = result.header;
    batch.lines.push(result.line);
    if (result.flag) batch.flagged += 1;
  }
  byId("answers").append(cardOf(name, result));
  showStatus();
}

function add(namedFiles) {
  const own = batch;
  namedFiles.sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }));
  for (const [name, file] of namedFiles) {
    const isImage = settings.endings.some((ending) => name.toLowerCase().endsWith(ending));
    if (!isImage || file.name.startsWith(".")) {
      batch.others += 1;
    } else if (batch.taken >= settings.images) {
      batch.over += 1;
    } else {
      batch.taken += 1;
      queue = queue.then(() => answer(own, name, file));
    }
  }
  showStatus();
}

async function filesBelow(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((done, fail) => entry.file(done, fail))]];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed a hundred entries at a time.
  for (;;) {
    const entries = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!entries.length) return found;
    for (const child of entries) found.push(...(await filesBelow(child)));
  }
}

for (const input of [byId("files"), byId("folder")]) {
  input.addEventListener("change", () => {
    add([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
    input.value = "";
  });
}
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
});
document.addEventListener("dragleave", () => byId("drop").classList.remove("over"));
document.addEventListener("drop", async (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  const found = [...event.dataTransfer.items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    return entry ? filesBelow(entry) : [[file.name, file]];
  });
  add((await Promise.all(found)).flat());
});
byId("save").addEventListener("click", () => {
  // Excel reads accents rightly only after the byte order mark.
  const table = new Blob(["\ufeff", batch.header, ...batch.lines], { type: "text/csv" });
  made("a", { href: URL.createObjectURL(table), download: "predictions.csv" }).click();
});
byId("clear").addEventListener("click", () => {
  batch = newBatch();
  byId("answers").replaceChildren();
  showStatus();
});
