// Acts on one observation with ONNX Runtime, as a page can too: `node deploy.mjs POLICY.onnx NUMBER…`
// The observation's numbers are followed by those of the previous action, if the policy takes that.
// It needs `npm install onnxruntime-web`.

import { readFile } from "node:fs/promises";
import { InferenceSession, Tensor } from "onnxruntime-web";

const [file, ...numbers] = process.argv.slice(2);
const session = await InferenceSession.create(await readFile(file));
const inputs = {};
for (const { name, shape } of session.inputMetadata) {
  inputs[name] = new Tensor("float32", Float32Array.from(numbers.splice(0, shape[1])), [1, shape[1]]);
}

const { action } = await session.run(inputs);
console.log(JSON.stringify(Array.from(action.data, Number)));
