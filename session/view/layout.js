// Gives each item of the tree a size and a place in its parent, and each link a route.
//
// dagre lays out one unfolded group at a time, so a fold costs only the groups around it. Its time grows with the
// number of ranks that links cross, so the longest links of a crowded group are left without a route.

const FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif';
const LONGEST_LABEL = 44;
const ROW_HEIGHT = 16;
const HEADER_HEIGHT = 26;
const PADDING = 14;
const MOST_CROSSED_RANKS = 900;
const MOST_LINKS_AT_ONE_END = 14;

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text, font) {
  ruler.font = `${font} ${FONT}`;
  return Math.ceil(ruler.measureText(text).width);
}

const shorten = (text, most = LONGEST_LABEL) =>
  text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text;

function shapeText(tensor) {
  const { dtype, shape } = outputOf(tensor);
  return dtype === "resource" || dtype === "variant" ? dtype : shape === "[]" ? "scalar" : shorten(shape);
}

function subtitleOf(item) {
  if (item.children) return plural(item.members.length, "node");
  return item.path.at(-1).replace(/_\d+$/, "") === item.node.op ? "" : shorten(item.node.op);
}

// Its name without the reader's scope, and a short value or else its shape.
function rowTexts(leaf, [source]) {
  const scope = [`${leaf.node.name}/`, leaf.node.name.replace(/[^/]*$/, "")].find((s) => source.name.startsWith(s));
  const value = source.attrs.value;
  return [shorten(source.name.slice(scope?.length ?? 0), 24),
          value?.length <= 18 ? `= ${value}` : shapeText([source.id, 0])];
}

function linkLabel(link) {
  const tensors = tensorsOn(link.edges);
  return tensors.length === 1 ? shapeText(tensors[0]) : tensors.length > 0 ? `${tensors.length} tensors` : "";
}

function measure(item) {
  const subtitle = subtitleOf(item);
  const rows = (item.rows ?? []).map((row) => textWidth(rowTexts(item, row).join(""), "10px") + 10);
  const title = textWidth(shorten(item.label), "600 12px") + (item.children ? 14 : 0);
  // A group leaves room for "12 of 34 nodes".
  const detail = item.children ? textWidth(`${item.members.length} of ${subtitle}`, "10px") + 14 :
                                 textWidth(subtitle, "10px");
  item.width = Math.max(item.children ? 96 : 48, title, detail, ...rows) + 22;
  item.headHeight = item.children ? 44 : subtitle ? 38 : 26;
  item.height = item.headHeight + (rows.length > 0 ? rows.length * ROW_HEIGHT + 4 : 0);
}

// The links that get a route, shortest first, each with the number of ranks that it spans.
function chooseRouted(group) {
  const last = Math.max(...group.children.map((child) => child.rank));
  const first = Math.min(...group.children.map((child) => child.rank));
  const spans = [...group.links.filter((link) => !link.back), ...group.entries, ...group.exits]
    .map((link) => ({ link, span: (link.to?.rank ?? last + 1) - (link.from?.rank ?? first - 1) }))
    .sort((a, b) => a.span - b.span);
  const [leaving, arriving] = [new Map(), new Map()];
  let crossed = 0;
  return spans.filter(({ link, span }) => {
    const [left, arrived] = [leaving.get(link.from) ?? 0, arriving.get(link.to) ?? 0];
    const holdsInPlace = link.from && link.to && span === 1 && (left === 0 || arrived === 0);
    if (!holdsInPlace && (Math.max(left, arrived) >= MOST_LINKS_AT_ONE_END || crossed + span > MOST_CROSSED_RANKS)) {
      return false;
    }
    if (!holdsInPlace) crossed += span;
    leaving.set(link.from, left + 1);
    arriving.set(link.to, arrived + 1);
    return true;
  });
}

// Where a link meets the box at its `side`, "from" or "to": at the ports of an unfolded group, or else leaning to `x`.
function contacts(link, side, x) {
  const item = link[side];
  const own = new Set(link.edges);
  const ports = (item.open ? item[side === "from" ? "exits" : "entries"] : [])
    .filter((port) => port.bends && port.edges.some((edge) => own.has(edge)));
  if (ports.length > 0) return ports.map((port) => item.x + port.bends.at(side === "from" ? -1 : 0).x);
  const middle = item.x + item.width / 2;
  return [middle + clamp(((x ?? middle) - middle) / 2, -0.35 * item.width, 0.35 * item.width)];
}

// dagre aims at the middles of boxes, and knows nothing of ports. A short link to one need not go out of its way,
// unless its label would then meet others.
function straighten(link, labels) {
  const sides = ["from", "to"].filter((side) => link[side]);
  if (link.bends.length > 1 || (sides.length === 2 && !link.from.open && !link.to.open)) return;
  const xs = sides.map((side) => contacts(link, side, sides.length === 2 ? link.bends[0].x : undefined)[0]);
  const shift = sum(xs, (x) => x) / xs.length - link.bends[0].x;
  const own = link.labelAt;
  const meets = (other) => other !== own && other.y === own.y &&
                           Math.abs(other.x - own.x - shift) < (other.width + own.width) / 2;
  if (own && sides.length === 2 && labels.some(meets)) return;
  link.bends[0].x += shift;
  if (own) own.x += shift;
}

// Sets the children's corners, and each routed link's `bends` and `labelAt`.
function placeInRanks(group) {
  const ids = new Map(group.children.map((child, i) => [child, `${i}`]));
  const boxes = group.children.map((child) => ({ v: ids.get(child), width: child.width, height: child.height }));
  const routed = chooseRouted(group);
  const lines = routed.map(({ link, span }) => {
    const ports = link.from ? group.exits : group.entries;
    link.label = (link.from && link.to) || ports.length > 1 ? linkLabel(link) : "";
    return { v: ids.get(link.from) ?? "top", w: ids.get(link.to) ?? "bottom", minlen: span,
             weight: link.edges.some((edge) => edge.tensor) ? 2 : 1, labelpos: "r", labeloffset: 5,
             width: link.label ? textWidth(link.label, "10px") + 4 : 0, height: link.label ? 12 : 0 };
  });
  for (const v of ["top", "bottom"]) {
    if (lines.some((line) => line.v === v || line.w === v)) boxes.push({ v, width: 1, height: 1 });
  }
  dagre.layout(boxes, lines, { nodesep: 20, edgesep: 14, ranksep: 28 }, {});

  // A line goes straight down past a rank's boxes, and turns only between ranks.
  const heights = new Map();
  group.children.forEach((child, i) => {
    const { x, y } = boxes[i];
    Object.assign(child, { x: x - child.width / 2, y: y - child.height / 2 });
    heights.set(Math.round(y), Math.max(heights.get(Math.round(y)) ?? 0, child.height));
  });
  const reach = (y) => (heights.get(Math.round(y)) ?? 0) / 2;
  group.children.forEach((child, i) => (child.clearance = reach(boxes[i].y) - child.height / 2));
  routed.forEach(({ link }, i) => {
    link.bends = lines[i].points.slice(1, -1).flatMap(({ x, y }) =>
      reach(y) > 0 ? [{ x, y: y - reach(y) }, { x, y: y + reach(y) }] : [{ x, y }]);
    if (link.label) link.labelAt = { x: lines[i].x, y: lines[i].y, width: lines[i].width };
  });
  const labels = routed.flatMap(({ link }) => link.labelAt ?? []);
  for (const { link } of routed) straighten(link, labels);
}

// For many children that do not read each other.
function placeInRows(group) {
  const gap = 16;
  const widest = 1.5 * Math.sqrt(sum(group.children, (child) => (child.width + gap) * (child.height + gap)));
  let [x, y, bottom] = [0, 0, 0];
  for (const child of group.children) {
    if (x > 0 && x + child.width > widest) [x, y] = [0, bottom + gap];
    Object.assign(child, { x, y, clearance: 0 });
    x += child.width + gap;
    bottom = Math.max(bottom, y + child.height);
  }
}

function place(item) {
  if (item.placed) return;
  item.placed = true;
  if (!item.open) return measure(item);
  item.children.forEach(place);
  const links = [...item.links, ...item.entries, ...item.exits];
  for (const link of links) link.bends = link.labelAt = undefined;
  if (item.links.length === 0 && (item.children.length > WIDEST_RANK || links.length === 0)) {
    placeInRows(item);
  } else {
    placeInRanks(item);
  }

  const spots = [...item.children, ...links.flatMap((link) => [...(link.bends ?? []), link.labelAt ?? []].flat())];
  let [left, top, right, bottom] = spots.length > 0 ? [Infinity, Infinity, -Infinity, -Infinity] : [0, 0, 0, 0];
  for (const spot of spots) {
    const start = spot.members ? spot.x : spot.x - (spot.width ?? 0) / 2;
    [left, right] = [Math.min(left, start), Math.max(right, start + (spot.width ?? 0))];
    [top, bottom] = [Math.min(top, spot.y), Math.max(bottom, spot.y + (spot.height ?? 0))];
  }
  item.width = Math.max(right - left + 2 * PADDING, textWidth(shorten(item.label), "600 12px") + 44);
  item.height = bottom - top + HEADER_HEIGHT + 2 * PADDING;
  for (const spot of spots) {
    spot.x += (item.width - left - right) / 2;
    spot.y += HEADER_HEIGHT + PADDING - top;
  }
}

// An item's corner in the whole picture.
function cornerOf(item) {
  const corner = { x: 0, y: 0 };
  for (; item.parent; item = item.parent) [corner.x, corner.y] = [corner.x + item.x, corner.y + item.y];
  return corner;
}
