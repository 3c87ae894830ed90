// The page of `pvd draw`. `given` holds the picture, its size, and what the rig has already.
const HINTS = {
  line: "Click the line's two ends. Lay it right across the road, where vehicles are in clear view on both sides of it. Drag any point to move it.",
  zone: "Click the corners of the zone on the road, where the wheels will be. Click the first corner again to finish.",
  point: "Click four or more marks on the road, far apart, and type the place of each. In metres, y is to the left of x.",
  ignore: "Click around what never holds a vehicle, such as a clock in the picture. Click the first corner again to finish.",
};
const COLOURS = { line: "#ffd84a", zone: "#4ad8ff", point: "#7dff8a", ignore: "#ff6b6b" };
const CLICKS_TO_FINISH = { line: 2, point: 1 };
const GRAB_PX = 9;
const EDGE_SHARE = 0.03;

const element = (id) => document.getElementById(id);
const [width, height] = given.size;
const canvas = element("picture");
const picture = new Image();
const shapes = given.shapes;
let tool = "line";
let draft = [];
let dragged = null;

const ofKind = (kind) => shapes.filter((shape) => shape.kind === kind);
const screenScale = () => canvas.getBoundingClientRect().width / width;
const number = (text) => (text.trim() ? Number(text.replace("\u2212", "-").replace(",", ".")) : NaN);
const label = (shape) => (shape.kind === "point" ? `${ofKind("point").indexOf(shape) + 1}` : shape.name ?? "");

function pointOf(event) {
  const box = canvas.getBoundingClientRect();
  // A line that stopped just short of the picture's edge would miss the vehicles which that edge cuts.
  const snap = tool === "point" ? 0 : EDGE_SHARE;
  const within = (offset, most) => {
    const value = Math.round((offset / screenScale()) * 10) / 10;
    return value <= snap * most ? 0 : value >= (1 - snap) * most ? most : value;
  };
  return [within(event.clientX - box.left, width), within(event.clientY - box.top, height)];
}

const isNear = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) * screenScale() < GRAB_PX;

function finish() {
  if (draft.length < (CLICKS_TO_FINISH[tool] ?? 3)) return;
  let count = 1;
  while (shapes.some((shape) => shape.name === `${tool} ${count}`)) count += 1;
  const own = {
    line: { name: `line ${count}` },
    zone: { name: `zone ${count}`, stop_s: `${given.stop_s}` },
    point: { first: "", second: "" },
  };
  shapes.push({ kind: tool, px: draft, ...own[tool] });
  draft = [];
  refresh();
}

function undo() {
  (draft.length ? draft : shapes).pop();
  refresh();
}

function trace(context, points) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
}

function draw() {
  const scale = screenScale() * devicePixelRatio;
  [canvas.width, canvas.height] = [Math.round(width * scale), Math.round(height * scale)];
  const context = canvas.getContext("2d");
  const px = 1 / screenScale();
  context.scale(canvas.width / width, canvas.height / height);
  context.drawImage(picture, 0, 0, width, height);
  context.font = `bold ${14 * px}px sans-serif`;
  for (const shape of [...shapes, { kind: tool, px: draft }]) {
    if (!shape.px.length) continue;
    const colour = COLOURS[shape.kind];
    trace(context, shape.px);
    if (shape.px !== draft && !CLICKS_TO_FINISH[shape.kind]) {
      context.closePath();
      context.fillStyle = `${colour}44`;
      context.fill();
    }
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: 2 * px });
    context.stroke();
    for (const [x, y] of shape.px) context.strokeRect(x - 4 * px, y - 4 * px, 8 * px, 8 * px);
    const text = shape.px === draft ? "" : label(shape);
    const x = Math.min(shape.px[0][0] + 8 * px, width - context.measureText(text).width);
    const y = Math.max(shape.px[0][1] - 8 * px, 16 * px);
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3 * px });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}

function listShapes() {
  const [first, second] = element("units").value === "m" ? ["x (m)", "y (m)"] : ["latitude", "longitude"];
  const fields = { name: "name", stop_s: "seconds to count as stopped", first, second };
  element("shapes").replaceChildren(...shapes.map((shape) => {
    const row = document.createElement("li");
    const add = (tag, settings) => row.appendChild(Object.assign(document.createElement(tag), settings));
    add("span", { textContent: shape.kind === "point" ? `point ${label(shape)}` : shape.kind }).style.color = COLOURS[shape.kind];
    for (const [name, title] of Object.entries(fields).filter(([key]) => key in shape)) {
      if (name === "stop_s") row.append("stop (s)");
      const oninput = (event) => {
        shape[name] = event.target.value;
        // A map gives both numbers at once.
        const pair = name === "first" && shape.first.match(/^\s*(-?\d+\.\d+)\s*,\s+(-?\d+\.\d+)\s*$/);
        if (pair && event.inputType === "insertFromPaste") {
          [, shape.first, shape.second] = pair;
          listShapes();
        }
        writeRig();
        draw();
      };
      add("input", { name, title, placeholder: title, value: shape[name], maxLength: 100, oninput });
    }
    const onclick = () => {
      shapes.splice(shapes.indexOf(shape), 1);
      refresh();
    };
    add("button", { textContent: "Remove", onclick });
    return row;
  }));
}

// JSON is YAML, so names stay text whatever they hold.
function flow(value) {
  if (Array.isArray(value)) return `[${value.map(flow).join(", ")}]`;
  if (typeof value !== "object") {
    const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return JSON.stringify(value).replace(/[\u007f-\u00a0\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
  }
  return `{${Object.entries(value).map(([key, item]) => `${key}: ${flow(item)}`).join(", ")}}`;
}

function writeRig() {
  const faults = [];
  const site = Object.entries(given.settings).map(([key, value]) => `  ${key}: ${flow(value)}`);
  const names = new Set(given.kept.map((place) => place.name));
  for (const kind of ["line", "zone"]) {
    const places = given.kept.filter((place) => place.kind === kind);
    for (const shape of ofKind(kind)) {
      const name = shape.name.trim();
      if (!name || names.has(name)) faults.push(`Give each line and zone a name of its own.`);
      names.add(name);
      const stop = kind === "zone" ? { stop_s: number(shape.stop_s) } : {};
      if (kind === "zone" && !(stop.stop_s > 0)) faults.push(`${name} needs a number of seconds.`);
      places.push({ name, settings: { px: shape.px, ...stop, ...shape.settings } });
    }
    if (places.length) site.push(`  ${kind}s:`, ...places.map((place) => `    ${flow(place.name)}: ${flow(place.settings)}`));
  }
  if (ofKind("point").length) site.push("  road_points:");
  for (const shape of ofKind("point")) {
    const place = [number(shape.first), number(shape.second)];
    if (!place.every(Number.isFinite)) faults.push(`Type the place of point ${label(shape)}.`);
    site.push(`    - ${flow({ px: shape.px[0], [element("units").value]: place })}`);
  }
  const hasMask = ofKind("ignore").length > 0;
  const lines = given.camera
    ? (hasMask ? [`# Under cameras: ${given.camera}: put this line, without its #.`, "#   ignore: ignore.png"] : [])
    : ["platform: static", "cameras:", "  camera:", `    kind: ${element("kind").value}`, ...(hasMask ? ["    ignore: ignore.png"] : [])];
  element("rig").value = [...lines, ...(site.length ? ["site:", ...site] : []), ""].join("\n");
  element("faults").textContent = [...new Set(faults)].join("\n");
  element("save-mask").disabled = !hasMask;
  for (const id of ["copy", "save"]) if (element(id)) element(id).disabled = faults.length > 0;
}

function refresh() {
  for (const button of document.querySelectorAll("[data-tool]")) button.setAttribute("aria-pressed", button.dataset.tool === tool);
  element("hint").textContent = HINTS[tool];
  element("finish").disabled = draft.length < 3;
  listShapes();
  writeRig();
  draw();
}

function download(name, href) {
  Object.assign(document.createElement("a"), { download: name, href }).click();
}

function maskUrl() {
  const mask = Object.assign(document.createElement("canvas"), { width, height });
  const context = mask.getContext("2d", { alpha: false });
  context.fillStyle = "#fff";
  for (const shape of ofKind("ignore")) {
    trace(context, shape.px);
    context.fill();
  }
  return mask.toDataURL("image/png");
}

canvas.onpointerdown = (event) => {
  if (event.button) return;
  const point = pointOf(event);
  dragged = draft.length ? null : ofKind(tool).flatMap((shape) => shape.px).find((corner) => isNear(corner, point));
  if (dragged) {
    canvas.setPointerCapture(event.pointerId);
  } else if (draft.length && (isNear(draft[0], point) || isNear(draft.at(-1), point))) {
    finish();
  } else {
    draft.push(point);
    if (draft.length === CLICKS_TO_FINISH[tool]) finish();
    refresh();
  }
};
canvas.onpointermove = (event) => {
  if (!dragged) return;
  dragged.splice(0, 2, ...pointOf(event));
  writeRig();
  draw();
};
canvas.onpointerup = () => { dragged = null; };
for (const button of document.querySelectorAll("[data-tool]")) {
  button.onclick = () => {
    finish();
    [tool, draft] = [button.dataset.tool, []];
    refresh();
  };
}
element("finish").onclick = finish;
element("undo").onclick = undo;
element("units").value = given.units;
element("units").onchange = refresh;
element("copy").onclick = () => {
  element("rig").select();
  document.execCommand("copy");
};
element("save-mask").onclick = () => download("ignore.png", maskUrl());
if (!given.camera) {
  element("kind").onchange = refresh;
  element("save").onclick = () => download("rig.yaml", `data:application/yaml;charset=utf-8,${encodeURIComponent(element("rig").value)}`);
}
onresize = draw;
picture.onload = refresh;
picture.src = given.picture;
