// Figures as people read them.

export const grouped = (number, decimals = 0) =>
  number.toLocaleString("en", { maximumFractionDigits: decimals });

export const naturally = new Intl.Collator("en", { numeric: true }).compare;

export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export const typeText = ({ dtype, shape }) => `${dtype} [${shape.join(", ")}]`;

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${grouped(bytes / 1024 ** power, 1)} ${units[power]}`;
}

/** A label on a scale, with the digits to tell it from others that are `span` away. */
export function tick(value, span) {
  const digits = 3 + Math.max(0, Math.floor(Math.log10(Math.abs(value) / span)) || 0);
  const rounded = Number(value.toPrecision(span ? Math.min(digits, 17) : 6));
  const shown = Number.isFinite(rounded) ? rounded : value;
  return shown && (Math.abs(shown) >= 1e7 || Math.abs(shown) < 1e-4) ? shown.toExponential() : String(shown);
}
