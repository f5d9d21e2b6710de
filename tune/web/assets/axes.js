// How the values of a parameter or a metric lie along a line.
/* global shown, tickLabel */
/* exported axisOf, metricAxis, shortened */

function shortened(text, length = 24) {
  return text.length <= length ? text : `${text.slice(0, length - 1)}…`;
}

function categoryAxis(name, values) {
  const byText = new Intl.Collator(undefined, {numeric: true}).compare;
  const areNumbers = values.every((value) => typeof value === 'number');
  const categories = [...new Set(values)].sort(areNumbers ? (one, other) => one - other : byText);
  const indices = new Map(categories.map((value, index) => [value, index]));
  const share = (value) => categories.length > 1 ? indices.get(value) / (categories.length - 1) : 0.5;
  const step = Math.ceil(categories.length / 10);
  const ticks = categories.filter((_, index) => index % step === 0)
    .map((value) => ({at: share(value), label: shortened(shown(value), 16)}));
  return {name, categories, indices, share, ticks, varies: categories.length > 1};
}

function numberAxis(name, values, wantsLog) {
  const low = values.reduce((one, other) => Math.min(one, other), Infinity);
  const high = values.reduce((one, other) => Math.max(one, other), -Infinity);
  const isLog = low > 0 && wantsLog(low, high);
  const [warp, unwarp] = isLog ? [Math.log, Math.exp] : [(x) => x, (x) => x];
  const span = warp(high) - warp(low);
  const share = (value) => span > 0 ? (warp(value) - warp(low)) / span : 0.5;
  const areWhole = values.every(Number.isInteger);
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => {
    const exact = unwarp(warp(low) + part * span);
    const value = areWhole ? Math.round(exact) : exact;
    return {at: share(value), label: tickLabel(areWhole ? value : Number(value.toPrecision(3)))};
  });
  return {name, isLog, share, ticks, varies: span > 0};
}

/** `share(value)` is from 0 to 1, as are the `ticks`. Null stands for a parameter that was unset. */
function axisOf(parameter, values) {
  const present = values.filter((value) => value !== null);
  const areNumbers = present.length > 0 && present.every((value) => typeof value === 'number');
  return areNumbers && !parameter.choice ?
    numberAxis(parameter.name, present, () => parameter.log) :
    categoryAxis(parameter.name, present);
}

/** Logarithmic where a few poor values would otherwise flatten all the good ones. */
function metricAxis(name, values, maximize) {
  return numberAxis(name, values, (low, high) => !maximize && high / low > 100);
}
