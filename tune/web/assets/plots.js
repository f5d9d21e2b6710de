// The plots of an experiment, each as a configuration for Chart.js. `ranked` is best first.
/* global Chart, shortened, shown, tickLabel */
/* exported bestOverTime, importanceBars, learningCurves, metricAgainst, parallelCoordinates */

const ink = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.plugins.legend.display = false;
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.color = ink('--faint');
Chart.defaults.borderColor = ink('--line');

/** By the share of trials that are better, from the best to the worst. */
const tiers = [
  {below: 0.05, colour: '#e8590c', width: 1.6},
  {below: 0.25, colour: '#1c7ed6b0', width: 1.1},
  {below: Infinity, colour: '#8a99ab58', width: 1},
];
const tierOf = (trial) => tiers.find((tier) => (trial.standing ?? 1) < tier.below);

/** Up to `most`: a quarter from the start, and the rest evenly from all others. */
function thinned(ranked, most) {
  const best = Math.floor(most / 4);
  const step = Math.max(1, Math.ceil((ranked.length - best) / (most - best)));
  return ranked.filter((_, rank) => rank < best || rank % step === 0);
}

function scale(title, isLog) {
  const made = {type: isLog ? 'logarithmic' : 'linear', title: {display: true, text: shortened(title, 40)}};
  made.ticks = {maxTicksLimit: 7, maxRotation: 0, callback: tickLabel};
  if (isLog) {
    made.afterBuildTicks = (built) => {
      const decades = built.ticks.filter(({value}) => Number.isInteger(Number(Math.log10(value).toFixed(9))));
      if (decades.length > 1) built.ticks = decades;
    };
  }
  return made;
}

function plot(datasets, x, y) {
  const label = ({raw}) => `trial ${raw.id}: ${raw.text ?? shown(raw.y)}`;
  return {
    type: 'scatter',
    data: {datasets},
    options: {
      scales: {x, y},
      interaction: {mode: 'nearest', intersect: false},
      plugins: {tooltip: {callbacks: {label, title: () => ''}}},
    },
  };
}

function dots(ranked, pointOf) {
  const trials = thinned(ranked, 2000);
  return tiers.map((tier) => ({
    data: trials.filter((trial) => tierOf(trial) === tier).map(pointOf),
    backgroundColor: tier.colour,
    borderWidth: 0,
    pointRadius: trials.length > 300 ? 2 : 3,
  }));
}

function line(data, colour, width) {
  return {data, showLine: true, borderColor: colour, backgroundColor: colour, borderWidth: width, pointRadius: 0};
}

function bestOverTime(ranked, metric) {
  const start = ranked.reduce((first, trial) => Math.min(first, trial.endedAt - trial.seconds), Infinity);
  const inOrder = [...ranked].sort((one, other) => one.endedAt - other.endedAt);
  const span = inOrder.at(-1).endedAt - start;
  const [unit, size] = [['hours', 3600], ['minutes', 60]].find(([, each]) => span > 3 * each) ?? ['seconds', 1];
  const pointOf = (trial) => ({x: (trial.endedAt - start) / size, y: trial.value, id: trial.id});
  const records = [];
  for (const trial of inOrder) {
    if (records.length === 0 || trial.standing < records.at(-1).standing) records.push(trial);
  }
  const steps = [...records.map(pointOf), {...pointOf(records.at(-1)), x: span / size}];
  return plot([{...line(steps, ink('--ink'), 1.5), stepped: 'before'}, ...dots(ranked, pointOf)],
    {...scale(unit), min: 0}, scale(metric.name, metric.isLog));
}

/** Each curve has its `trial` and `points`. */
function learningCurves(curves, metric) {
  const ordered = [...curves].sort((one, other) => (one.trial.standing ?? 1) - (other.trial.standing ?? 1));
  const datasets = ordered.map(({trial, points}) => {
    const {colour, width} = trial.state === 'running' ? {colour: '#2f9e44', width: 1.6} : tierOf(trial);
    return line(points.map(([x, y]) => ({x, y, id: trial.id})), colour, width);
  });
  const isLog = metric.isLog && curves.every(({points}) => points.every(([, y]) => y > 0));
  const iterations = scale('iteration');
  iterations.ticks.precision = 0;
  return plot(datasets, iterations, scale(metric.name, isLog));
}

function metricAgainst(axis, ranked, metric) {
  const x = scale(axis.name, axis.isLog);
  let place = (value) => value;
  if (axis.categories) {
    const goldenRatio = 0.618034; // Spreads trials evenly across their category.
    place = (value, id) => axis.indices.get(value) + (id * goldenRatio % 1 - 0.5) / 2;
    Object.assign(x, {min: -0.5, max: axis.categories.length - 0.5});
    x.afterBuildTicks = (built) => {
      built.ticks = axis.categories.map((_, value) => ({value}));
    };
    x.ticks = {callback: (index) => shortened(shown(axis.categories[index]), 14)};
  }
  const pointOf = ({id, params, value}) => ({
    x: place(params[axis.index], id), y: value, id, text: `${shown(value)} at ${shown(params[axis.index])}`,
  });
  return plot(dots(ranked.filter(({params}) => params[axis.index] !== null), pointOf), x,
    scale(metric.name, metric.isLog));
}

/** A plug-in that labels each upright axis of parallel coordinates. */
function uprights(axes) {
  const afterDatasetsDraw = ({ctx, scales}) => {
    ctx.save();
    Object.assign(ctx, {
      font: '11px system-ui, sans-serif', textBaseline: 'middle', lineJoin: 'round', lineWidth: 3,
      strokeStyle: ink('--card'), fillStyle: ink('--ink'),
    });
    axes.forEach((axis, index) => {
      const x = scales.x.getPixelForValue(index);
      ctx.fillRect(x, scales.y.top, 1, scales.y.height);
      for (const {at, label} of axis.ticks) {
        ctx.strokeText(label, x + 5, scales.y.getPixelForValue(at));
        ctx.fillText(label, x + 5, scales.y.getPixelForValue(at));
      }
    });
    ctx.restore();
  };
  return {id: 'uprights', afterDatasetsDraw};
}

function parallelCoordinates(axes, ranked, metric) {
  const all = [...axes, metric];
  const pathOf = (trial) => all.map((axis, x) => {
    const value = axis === metric ? trial.value : trial.params[axis.index];
    return {x, y: value === null ? null : axis.share(value), id: trial.id, text: shown(value)};
  });
  const datasets = thinned(ranked, 300).map((trial) =>
    ({...line(pathOf(trial), tierOf(trial).colour, tierOf(trial).width), spanGaps: true}));
  const x = {
    min: 0, max: axes.length, grid: {display: false},
    ticks: {stepSize: 1, autoSkip: false, callback: (index) => shortened(all[index].name, 18)},
  };
  const made = plot(datasets, x, {min: -0.04, max: 1.04, display: false});
  made.options.layout = {padding: {right: 70}};
  return {...made, plugins: [uprights(all)]};
}

function importanceBars(axes) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  return {
    type: 'bar',
    data: {
      labels: axes.map(({name}) => shortened(name)),
      datasets: [{data: axes.map(({importance}) => importance), backgroundColor: tiers[1].colour, maxBarThickness: 26}],
    },
    options: {
      indexAxis: 'y',
      scales: {x: {min: 0, ticks: {callback: percent}}, y: {grid: {display: false}, ticks: {autoSkip: false}}},
      plugins: {tooltip: {callbacks: {label: ({raw}) => percent(raw)}}},
    },
  };
}
