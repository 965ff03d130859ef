// Acts on one observation with ONNX Runtime, as a page can too: `node deploy.mjs POLICY.onnx NUMBER…`
// It needs `npm install onnxruntime-web`.

import { readFile } from "node:fs/promises";
import { InferenceSession, Tensor } from "onnxruntime-web";

const [file, ...numbers] = process.argv.slice(2);
const session = await InferenceSession.create(await readFile(file));
const obs = new Tensor("float32", Float32Array.from(numbers), [1, numbers.length]);

const { action } = await session.run({ obs });
console.log(JSON.stringify(Array.from(action.data, Number)));
