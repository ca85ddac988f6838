// Sorts nodes into a tree of groups that fold, and gives each group the links between its children.
//
// A leaf is { node, rows }, and a group { children, links, entries, exits }. Both have a label, a parent, a rank among
// their siblings, and the nodes in them as `members`. A link is { from, to, edges }, where an entry lacks `from` and an
// exit lacks `to`. Groups are the scopes of names, and where a scope is too large to read, parts of it.

const DEEPEST_SCOPE = 32;
const MOST_ROWS = 5;
const MOST_CHILDREN = 250;
const WIDEST_RANK = 10;
const TINY = 24;

// A constant or a variable that only one node reads, perhaps through copies, is drawn as a row in that node's box.
// Gives the rows of each reader. A row lists its nodes, source first.
function findRows(shown) {
  const rows = new Map();
  const onlyReader = (node) => {
    const readers = node.readers.filter((edge) => shown.has(edge.to));
    return readers.length === 1 && readers[0].tensor && !node.asked_for ? readers[0].to : null;
  };
  const isCopy = (node) => node.kind === "copy" && node.inputs.length === 1 && node.after.length === 0;
  for (const source of shown) {
    if ((source.kind !== "constant" && source.kind !== "variable") || source.inputs.length > 0) continue;
    const row = [source];
    let reader = onlyReader(source);
    while (reader && isCopy(reader) && onlyReader(reader)) {
      row.push(reader);
      reader = onlyReader(reader);
    }
    if (!reader || reader.kind === "flow") continue;
    if (!rows.has(reader)) rows.set(reader, []);
    if (rows.get(reader).length < MOST_ROWS) rows.get(reader).push(row);
  }
  return rows;
}

function makeGroup(key, label, children) {
  const group = { key, label, children, members: children.flatMap((child) => child.members) };
  group.first = children.reduce((first, child) => Math.min(first, child.first), Infinity);
  for (const child of children) child.parent = group;
  return group;
}

// The children of the scope that these leaves' paths share up to `depth`. A node that is named as a scope is in it.
function scopeChildren(leaves, depth) {
  const children = leaves.filter((leaf) => leaf.path.length <= depth);
  const deeper = leaves.filter((leaf) => leaf.path.length > depth);
  for (const [name, inside] of groupBy(deeper, (leaf) => leaf.path[depth])) {
    const inner = scopeChildren(inside, depth + 1);
    const key = inside[0].path.slice(0, depth + 1).join("/");
    if (inner.length > 1) {
      children.push(makeGroup(key, name, inner));
    } else {
      if (inner[0].path?.length !== depth + 1) inner[0].label = `${name}/${inner[0].label}`;
      children.push(inner[0]);
    }
  }
  return children.sort((a, b) => a.first - b.first);
}

// Gives the children their ranks, and returns them with each one shortly after what it reads. Where scopes read each
// other, the one that was declared first goes first, and links to it are marked as `back`.
function rankChildren(children, links) {
  const into = groupBy(links, (link) => link.to);
  const outOf = groupBy(links, (link) => link.from);
  const waiting = new Map(children.map((child) => [child, into.get(child)?.length ?? 0]));
  const ready = children.filter((child) => waiting.get(child) === 0);
  const order = [];
  for (let earliest = 0; waiting.size > 0; ) {
    const child = ready.pop() ?? children[earliest++];
    if (!waiting.delete(child)) continue;
    order.push(child);
    for (const link of outOf.get(child) ?? []) {
      link.back = !waiting.has(link.to);
      if (!link.back && waiting.set(link.to, waiting.get(link.to) - 1).get(link.to) === 0) ready.push(link.to);
    }
  }
  const before = (child) => (into.get(child) ?? []).filter((link) => !link.back).map((link) => link.from);
  const after = (child) => (outOf.get(child) ?? []).filter((link) => !link.back).map((link) => link.to);
  for (const child of order) child.rank = before(child).reduce((rank, other) => Math.max(rank, other.rank + 1), 0);
  for (const child of order.reverse()) {
    const readers = after(child);
    if (readers.length > 0 && readers.length >= before(child).length) {
      child.rank = readers.reduce((rank, other) => Math.min(rank, other.rank - 1), Infinity);
    }
  }

  const walk = [];
  const seen = new Set();
  const stack = children.filter((child) => after(child).length === 0).map((child) => [child, false]).reverse();
  while (stack.length > 0) {
    const [child, done] = stack.pop();
    if (done) walk.push(child);
    if (done || seen.has(child)) continue;
    seen.add(child);
    stack.push([child, true]);
    for (const other of before(child).reverse()) stack.push([other, false]);
  }
  return walk;
}

// Namesakes such as Assign_1 and Assign_2 that would stand side by side in a wide rank.
function findSeries(children) {
  return [...groupBy(children, (child) => child.rank).values()]
    .filter((rank) => rank.length > WIDEST_RANK)
    .flatMap((rank) => [...groupBy(rank, (child) => child.label.replace(/\d+/g, "").replace(/_+$/, "")).values()])
    .filter((series) => series.length > 3 && series.length < children.length);
}

// Stretches of the walk, as many as there will be children in each of them once those are cut in turn.
function findStretches(walk) {
  if (walk.length <= MOST_CHILDREN) return [];
  const levels = Math.ceil(Math.log(walk.length) / Math.log(50));
  const size = Math.ceil(walk.length / Math.ceil(walk.length ** (1 / levels)));
  return Array.from({ length: Math.ceil(walk.length / size) }, (_, i) => walk.slice(i * size, (i + 1) * size));
}

function regroup(group, parts) {
  for (const part of parts.filter((some) => some.length > 1)) {
    const ends = [part[0].ends?.[0] ?? part[0].label, part.at(-1).ends?.[1] ?? part.at(-1).label];
    const sorted = [...part].sort((a, b) => a.first - b.first);
    const made = makeGroup(`${group.key}\n${sorted[0].first}+${part.length}`, ends.join(" … "), sorted);
    Object.assign(made, { parent: group, ends });
    group.children.push(made);
  }
  group.children = group.children.filter((child) => child.parent === group).sort((a, b) => a.first - b.first);
}

class Tree {
  // `shown` is a set of nodes.
  constructor(shown) {
    const rows = findRows(shown);
    const inRows = new Set([...rows.values()].flat(2));
    const leaves = [...shown].filter((node) => !inRows.has(node)).sort((a, b) => a.id - b.id).map((node) => {
      const parts = node.name.split("/");
      const path = parts.length > DEEPEST_SCOPE ? [...parts.splice(0, DEEPEST_SCOPE), parts.join("/")] : parts;
      const own = rows.get(node) ?? [];
      return { node, path, label: path.at(-1), rows: own, members: [node, ...own.flat()], first: node.id };
    });
    this.leafOf = new Map(leaves.flatMap((leaf) => leaf.members.map((node) => [node, leaf])));
    this.root = Object.assign(makeGroup("", "", scopeChildren(leaves, 0)), { open: true });
    this.groups = [];
    const drawn = edges.filter((edge) => shown.has(edge.from) && shown.has(edge.to) && !inRows.has(edge.to));
    this.#wire(this.root, drawn.filter((edge) => this.leafOf.get(edge.from) !== this.leafOf.get(edge.to)));
  }

  // The child of `group` that holds the node, if one does.
  #childOf(group, node) {
    let item = this.leafOf.get(node);
    while (item && item.parent !== group) item = item.parent;
    return item;
  }

  // Sets a group's links from the edges that touch its members, and returns its children in walking order.
  #link(group, touching) {
    const links = [];
    for (const [from, bundle] of groupBy(touching, (edge) => this.#childOf(group, edge.from))) {
      for (const [to, shared] of groupBy(bundle, (edge) => this.#childOf(group, edge.to))) {
        if (from !== to) links.push({ from, to, edges: shared });
      }
    }
    group.entries = links.filter((link) => !link.from);
    group.exits = links.filter((link) => !link.to);
    group.links = links.filter((link) => link.from && link.to);
    return rankChildren(group.children, group.links);
  }

  #wire(group, touching) {
    let walk = this.#link(group, touching);
    for (const find of [() => findSeries(group.children), () => findStretches(walk)]) {
      const parts = find();
      if (parts.length === 0) continue;
      regroup(group, parts);
      walk = this.#link(group, touching);
    }
    const inner = new Map(group.children.filter((child) => child.children).map((child) => [child, []]));
    for (const edge of touching) {
      const [from, to] = [this.#childOf(group, edge.from), this.#childOf(group, edge.to)];
      inner.get(from)?.push(edge);
      if (to !== from) inner.get(to)?.push(edge);
    }
    for (const [child, own] of inner) {
      this.groups.push(child);
      this.#wire(child, own);
    }
  }

  // The leaves and the folded groups that can be seen.
  visible(group = this.root) {
    return group.children.flatMap((child) => (child.open ? this.visible(child) : [child]));
  }

  setOpen(group, open) {
    group.open = open;
    for (let item = group; item; item = item.parent) item.placed = false;
  }

  // Unfolds the visible groups, while at most `most` boxes are seen.
  unfold(most) {
    const visible = this.visible();
    let room = most - visible.length;
    for (const group of visible.filter((item) => item.children)) {
      if (group.children.length - 1 > room) continue;
      room -= group.children.length - 1;
      this.setOpen(group, true);
    }
  }

  // Unfolds all of a tiny graph. In another, it unfolds the wrappers around most of the nodes that `matters` accepts,
  // down to where those are shared among several scopes.
  unfoldTheMain(matters) {
    for (const group of this.root.members.length <= TINY ? this.groups : []) this.setOpen(group, true);
    const count = (item) => item.members.filter(matters).length;
    const most = 0.7 * count(this.root);
    const scopesIn = (group) => group.children.filter((child) => child.children && count(child) > 0);
    for (let main = this.root; (main = scopesIn(main).find((scope) => count(scope) > most)); ) {
      this.setOpen(main, true);
      if (scopesIn(main).length > 1) break;
    }
  }

  reveal(node) {
    for (let group = this.leafOf.get(node).parent; group; group = group.parent) {
      if (!group.open) this.setOpen(group, true);
    }
  }
}
