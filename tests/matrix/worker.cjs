// Runs ONNX files in the browser build of onnxruntime, for tests/runtimes.py, which describes the messages.
// WebAssembly itself caps the memory at 4 GB.
const readline = require("node:readline");
const ort = require("onnxruntime-web");

const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

function decode({ dtype, shape, data }) {
  if (dtype === "string") return new ort.Tensor(dtype, data, shape);
  const bytes = new Uint8Array(Buffer.from(data, "base64"));
  return new ort.Tensor(dtype, new ARRAYS[dtype](bytes.buffer), shape);
}

function encode({ type, dims, data }) {
  if (type === "string") return { dtype: type, shape: dims, data };
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return { dtype: type, shape: dims, data: bytes.toString("base64") };
}

async function run({ model, feeds }) {
  const session = await ort.InferenceSession.create(Buffer.from(model, "base64"));
  try {
    const tensors = Object.entries(feeds).map(([name, tensor]) => [name, decode(tensor)]);
    const results = await session.run(Object.fromEntries(tensors));
    return { outputs: session.outputNames.map((name) => encode(results[name])) };
  } finally {
    await session.release();
  }
}

async function serve() {
  ort.env.wasm.numThreads = 1;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const reply = await run(JSON.parse(line)).catch((error) => ({ error: String(error) }));
    process.stdout.write(`${JSON.stringify(reply)}\n`);
  }
}

serve();
