// Check a .glb with Khronos' validator, and play its clips in three.js. Prints JSON.
// Usage: node read_gltf.js FILE FRAMES_PER_SECOND [CLIP ...]
import { readFileSync } from "node:fs";
import validator from "gltf-validator";
import { AnimationMixer, LoopOnce, Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const [path, rate, ...wanted] = process.argv.slice(2);
const bytes = new Uint8Array(readFileSync(path));
const { issues } = await validator.validateBytes(bytes, { maxIssues: 0 });
const errors = issues.messages.filter((each) => each.severity === 0).map((each) => each.code);

// Images need a browser.
const loader = new GLTFLoader().register(() => ({ name: "no images", loadTexture: async () => null }));
const { scene, animations } = await loader.parseAsync(bytes.buffer, "");

function play(clip) {
  const mixer = new AnimationMixer(scene);
  const action = mixer.clipAction(clip).setLoop(LoopOnce).play();
  const places = {};
  action.clampWhenFinished = true;
  for (let frame = 0; frame <= Math.round(clip.duration * rate); frame++) {
    mixer.setTime(frame / rate);
    scene.traverse((node) => {
      (places[node.userData.name] ??= []).push(node.getWorldPosition(new Vector3()).toArray());
    });
  }
  mixer.stopAllAction();
  return places;
}

const clips = animations.filter((clip) => wanted.includes(clip.name));
const played = Object.fromEntries(clips.map((clip) => [clip.name, play(clip)]));
const seconds = Object.fromEntries(animations.map((clip) => [clip.name, clip.duration]));
console.log(JSON.stringify({ errors, seconds, played }));
