// The call tree from either end, for the flame graph and the tree view. Only what is looked at gets built.

/**
 * @typedef {{self: number, total: number, baseSelf: number, baseTotal: number}} Figures
 * @typedef {{leaf: Int32Array, node: Int32Array, next: Int32Array}} Stacks
 *   Lists of stacks, linked by `next` and ended by 0. Each has come from its `leaf` as far as its `node`.
 * @typedef {Figures & {func: number, above: ?Branch, depth: number, node: number, stacks: ?Stacks, first: number,
 *                      below: ?Branch[]}} Branch
 *   Top-down it has a `node`. Bottom-up it has a list of `stacks` from `first` on, until it deals them to those below.
 */

/** @returns {Branch} */
function newBranch(func, above, node, stacks) {
  const depth = above ? above.depth + 1 : 0;
  return {func, above, depth, self: 0, total: 0, baseSelf: 0, baseTotal: 0, node, stacks, first: 0, below: null};
}

/**
 * @param {Shown} shown
 * @param {boolean} isUp
 * @returns {Branch}
 */
function rootBranch({tree, now, base}, isUp) {
  const column = () => new Int32Array(data.siteCount + 1);
  const root = newBranch(-1, null, 0, isUp ? {leaf: column(), node: column(), next: column()} : null);
  root.total = now.byNode.total[0];
  root.baseTotal = base?.byNode.total[0] ?? 0;
  if (isUp)
    root.first = listStacks(root.stacks, leavesOf(tree), now.byNode.self, (base ?? now).byNode.self);
  return root;
}

/**
 * @param {Stacks} stacks
 * @returns {number} The first.
 */
function listStacks({leaf, node, next}, leaves, self, baseSelf) {
  let first = 0;
  for (let i = 0; i < leaves.length; i++) {
    if (self[leaves[i]] || baseSelf[leaves[i]]) {
      next[first + 1] = first++;
      leaf[first] = node[first] = leaves[i];
    }
  }
  return first;
}

/**
 * @param {Shown} shown
 * @param {Branch} above
 * @returns {Branch[]}
 */
function calleesBelow({tree, now, base}, above) {
  const below = [];
  for (let node = tree.firstChild[above.node]; node; node = tree.nextSibling[node]) {
    if (!now.byNode.total[node] && !base?.byNode.total[node])
      continue;
    const branch = newBranch(tree.func[node], above, node, null);
    branch.self = now.byNode.self[node];
    branch.total = now.byNode.total[node];
    branch.baseSelf = base ? base.byNode.self[node] : 0;
    branch.baseTotal = base ? base.byNode.total[node] : 0;
    below.push(branch);
  }
  return below;
}

/** Is all null between calls of callersBelow. */
const callerByFunction = data.functions.map(() => null);

/**
 * @param {Shown} shown
 * @param {Branch} above
 * @returns {Branch[]}
 */
function callersBelow({tree: {func, parent}, now, base}, above) {
  const below = [], {leaf, node, next} = above.stacks, self = now.byNode.self, baseSelf = base?.byNode.self;
  for (let stack = above.first, following; stack; stack = following) {
    following = next[stack];
    if (!node[stack])
      continue;
    const caller = func[node[stack]];
    if (!callerByFunction[caller])
      below.push(callerByFunction[caller] = newBranch(caller, above, 0, above.stacks));
    const branch = callerByFunction[caller];
    branch.total += self[leaf[stack]];
    branch.baseTotal += base ? baseSelf[leaf[stack]] : 0;
    node[stack] = parent[node[stack]];
    next[stack] = branch.first;
    branch.first = stack;
  }
  for (const branch of below) {
    callerByFunction[branch.func] = null;
    branch.self = above.depth ? 0 : branch.total;
    branch.baseSelf = above.depth ? 0 : branch.baseTotal;
  }
  return below;
}

/**
 * @param {Shown} shown
 * @param {Branch} branch
 * @returns {Branch[]}
 */
const branchesBelow = (shown, branch) => branch.below ??= (branch.stacks ? callersBelow : calleesBelow)(shown, branch);

/**
 * Without building them.
 * @param {Shown} shown
 * @param {Branch} branch
 */
function hasBranches(shown, {below, stacks, first, self, total, baseSelf, baseTotal}) {
  if (below)
    return below.length > 0;
  if (!stacks)
    return total > self || baseTotal > baseSelf;
  while (first && !stacks.node[first])
    first = stacks.next[first];
  return first > 0;
}

/**
 * @param {Branch} branch
 * @returns {number[]} The functions from the root on.
 */
function pathTo(branch) {
  const path = [];
  for (; branch.above; branch = branch.above)
    path.push(branch.func);
  return path.reverse();
}

/**
 * As far as the path still leads.
 * @param {Shown} shown
 * @param {Branch} branch
 * @param {number[]} path
 */
function followPath(shown, branch, path) {
  for (const func of path) {
    const next = branchesBelow(shown, branch).find(each => each.func === func);
    if (!next)
      break;
    branch = next;
  }
  return branch;
}
