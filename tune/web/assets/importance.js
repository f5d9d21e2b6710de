// Which parameters decide a trial's rank: their shares of the variance that a forest of randomized
// regression trees removes. Ranks, since one wild value would decide any sum of squares.
/* exported importances */

class Forest {
  static #trees = 48;
  static #maxDepth = 5;
  static #triesOfAColumn = 3;

  #columns;
  #targets;
  #minLeaf;
  #seed = 1;

  /** A column has `values`, numbers with -1 for unset, and `hasOrder`. */
  constructor(columns, targets) {
    this.#columns = columns;
    this.#targets = targets;
    this.#minLeaf = Math.max(3, Math.ceil(targets.length / 100));
  }

  gains() {
    const gains = this.#columns.map(() => 0);
    const all = this.#targets.map((_, row) => row);
    for (let tree = 0; tree < Forest.#trees; ++tree) this.#grow(all, 0, gains);
    return gains;
  }

  /** Seeded, so that the same results give the same page. */
  #below(bound) {
    this.#seed = this.#seed * 48271 % 2147483647;
    return Math.floor(this.#seed / 2147483647 * bound);
  }

  #randomTest({values, hasOrder}, rows) {
    const pivot = values[rows[this.#below(rows.length)]];
    return hasOrder ? (row) => values[row] <= pivot : (row) => values[row] === pivot;
  }

  /** By how much the sum of squares falls. */
  #gain(rows, sum, test) {
    let count = 0;
    let part = 0;
    for (const row of rows) {
      if (!test(row)) continue;
      ++count;
      part += this.#targets[row];
    }
    const rest = rows.length - count;
    if (Math.min(count, rest) < this.#minLeaf) return 0;
    return (part / count - (sum - part) / rest) ** 2 * count * rest / rows.length;
  }

  #grow(rows, depth, gains) {
    if (depth === Forest.#maxDepth || rows.length < 2 * this.#minLeaf) return;
    const sum = rows.reduce((total, row) => total + this.#targets[row], 0);
    let best = {gain: 0};
    this.#columns.forEach((column, index) => {
      for (let tries = 0; tries < Forest.#triesOfAColumn; ++tries) {
        const test = this.#randomTest(column, rows);
        const gain = this.#gain(rows, sum, test);
        if (gain > best.gain) best = {gain, index, test};
      }
    });
    if (best.gain === 0) return;
    gains[best.index] += best.gain;
    this.#grow(rows.filter(best.test), depth + 1, gains);
    this.#grow(rows.filter((row) => !best.test(row)), depth + 1, gains);
  }
}

/** A share for each axis, together 1; or null where too little is known. `ranked` is best first. */
function importances(axes, ranked) {
  const minTrials = 10;
  const maxTrials = Math.min(2000, Math.max(100, 40000 / axes.length));
  if (ranked.length < minTrials) return null;
  const step = Math.ceil(ranked.length / maxTrials);
  const trials = ranked.filter((_, rank) => rank % step === 0);
  const ranks = [];
  trials.forEach((trial, rank) => {
    ranks.push(trial.value === trials[rank - 1]?.value ? ranks[rank - 1] : rank);
  });
  const columns = axes.map((axis) => ({
    hasOrder: !axis.categories || typeof axis.categories[0] === 'number',
    values: trials.map(({params}) => params[axis.index] === null ? -1 : axis.share(params[axis.index])),
  }));
  const gains = new Forest(columns, ranks).gains();
  const total = gains.reduce((one, other) => one + other, 0);
  return total > 0 ? gains.map((gain) => gain / total) : null;
}
