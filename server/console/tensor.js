// Tensors read from safetensors or JSON, and the matrices that views show of them.

function fromFloat16(bits) {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

function widenFloat16(halves) {
  const floats = new Float32Array(halves.length);
  halves.forEach((bits, i) => (floats[i] = fromFloat16(bits)));
  return floats;
}

const widenBfloat16 = (halves) => new Float32Array(new Uint32Array(halves).map((bits) => bits << 16).buffer);

const DTYPES = {
  BOOL: ["bool", Uint8Array],
  I8: ["int8", Int8Array],
  I16: ["int16", Int16Array],
  I32: ["int32", Int32Array],
  I64: ["int64", BigInt64Array],
  U8: ["uint8", Uint8Array],
  U16: ["uint16", Uint16Array],
  U32: ["uint32", Uint32Array],
  U64: ["uint64", BigUint64Array],
  F16: ["float16", Uint16Array, widenFloat16],
  BF16: ["bfloat16", Uint16Array, widenBfloat16],
  F32: ["float32", Float32Array],
  F64: ["float64", Float64Array],
  C64: ["complex64", Float32Array],
  C128: ["complex128", Float64Array],
};

/** A list of {name, dtype, shape, data}. The daemon aligns every tensor, so the data need not be copied. */
export function readSafetensors(buffer) {
  const start = 8 + new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(buffer.slice(8, start)));
  return Object.entries(header).map(([name, { dtype: code, shape, data_offsets: [from, to] }]) => {
    const [dtype, Elements, widen = (same) => same] = DTYPES[code];
    const data = widen(new Elements(buffer, start + from, (to - from) / Elements.BYTES_PER_ELEMENT));
    return { name, dtype, shape, data };
  });
}

/** The same from a bundle, where a number may be a string. What was only stored is left out. */
export function readBundle(bundle) {
  const sent = Object.entries(bundle).filter(([, tensor]) => "data" in tensor);
  return sent.map(([name, { dtype, shape, data }]) => {
    const [, Elements, widen] = Object.values(DTYPES).find(([known]) => known === dtype);
    const read = dtype.endsWith("int64") ? BigInt : Number;
    return { name, dtype, shape, data: (widen ? Float32Array : Elements).from([data].flat(Infinity), read) };
  });
}

/** Exact, and for a float with the fewest digits that identify it. */
function elementText(dtype, data, index) {
  const value = data[index];
  if (dtype === "bool") return String(Boolean(value));
  if (Object.is(value, -0)) return "-0";
  for (let digits = 1; data instanceof Float32Array && digits <= 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return String(shorter);
  }
  return String(value);
}

/** Its parts lie side by side. */
function complexText(dtype, data, index) {
  const [real, imaginary] = [0, 1].map((part) => elementText(dtype, data, 2 * index + part));
  return `${real}${imaginary.startsWith("-") ? "" : "+"}${imaginary}j`;
}

export const isComplex = ({ dtype }) => dtype.startsWith("complex");

/** The last two axes at a position along the others. A vector is one row. A complex number is drawn as its magnitude. */
export function matrixOf({ dtype, shape, data }, position) {
  const [rows, columns] = [1, 1, ...shape].slice(-2);
  const start = position.reduce((flat, at, axis) => flat * shape[axis] + at, 0) * rows * columns;
  const [valueAt, textAt] = isComplex({ dtype })
    ? [(index) => Math.hypot(data[2 * index], data[2 * index + 1]), complexText]
    : [(index) => Number(data[index]), elementText];
  return {
    rows,
    columns,
    isVector: shape.length < 2,
    at: (row, column) => valueAt(start + row * columns + column),
    text: (row, column) => textAt(dtype, data, start + row * columns + column),
  };
}

/** The range of the finite values, and the count of the others. */
export function rangeOf({ rows, columns, at }) {
  let [low, high, notFinite] = [Infinity, -Infinity, 0];
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const value = at(row, column);
      if (!Number.isFinite(value)) notFinite++;
      else {
        low = Math.min(low, value);
        high = Math.max(high, value);
      }
    }
  }
  return { low, high, notFinite, isEmpty: low > high };
}

/** Takes low to 0 and high to 1, and what is not finite to NaN. Halving keeps the widest range finite. */
export function scaleOf(low, high) {
  const halfSpan = high / 2 - low / 2;
  return (value) => (!Number.isFinite(value) ? NaN : halfSpan ? (value / 2 - low / 2) / halfSpan : 0.5);
}
