// The graph as description.cc gives it. A tensor is [node id, output index].

const described = JSON.parse(document.getElementById("graph").textContent);
const nodes = described.nodes;

// A data edge has the tensor that it carries, and a control edge has none.
const edges = [];
nodes.forEach((node, id) => Object.assign(node, { id, readers: [] }));
for (const to of nodes) {
  for (const tensor of to.inputs) edges.push({ from: nodes[tensor[0]], to, tensor });
  for (const id of to.after) edges.push({ from: nodes[id], to });
}
for (const edge of edges) edge.from.readers.push(edge);

const keyOf = ([id, index]) => `${id}:${index}`;
const nameOf = ([id, index]) => `${nodes[id].name}:${index}`;
const outputOf = ([id, index]) => nodes[id].outputs[index] ?? { dtype: "unknown", shape: "[...]" };
const distinct = (tensors) => [...new Map(tensors.map((tensor) => [keyOf(tensor), tensor])).values()];
const tensorsOn = (bundle) => distinct(bundle.filter((edge) => edge.tensor).map((edge) => edge.tensor));
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const clamp = (number, least, most) => Math.max(least, Math.min(most, number));
const secondsIn = (members) => sum(members, (node) => node.seconds ?? 0);

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

// What a run needs: its nodes, and the keys of the tensors that they read. Which edges to follow, each node says.
function demandOf({ feeds, fetches, targets }) {
  const fed = new Set(feeds.map(keyOf));
  const isFed = ([id, index]) =>
    fed.has(keyOf([id, index])) || (nodes[id].originals !== undefined && isFed(nodes[id].originals[index]));
  const needed = new Set();
  const read = new Set();
  const reads = [...fetches];
  const awaits = [...targets];
  const need = (node) => {
    if (needed.has(node)) return;
    needed.add(node);
    for (const tensor of node.reads ?? node.inputs) reads.push(tensor);
    for (const id of node.awaits ?? node.after) awaits.push(id);
  };
  const compute = (node, index) => reads.push(...(node.through?.[index] ?? []));
  while (reads.length > 0 || awaits.length > 0) {
    if (reads.length > 0) {
      const tensor = reads.pop();
      if (read.has(keyOf(tensor))) continue;
      read.add(keyOf(tensor));
      if (isFed(tensor)) continue;
      need(nodes[tensor[0]]);
      compute(nodes[tensor[0]], tensor[1]);
    } else {
      const node = nodes[awaits.pop()];
      const replaced = node.outputs.length > 0 && node.outputs.every((_, index) => isFed([node.id, index]));
      if (replaced || node.only_reads) continue;
      need(node);
      for (const index of node.awaited_outputs ?? []) compute(node, index);
    }
  }
  return { needed, read };
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function duration(seconds) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}
