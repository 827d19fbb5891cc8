"""Read an FBX file with ufbx, and print JSON. Usage: read_fbx.py FILE FRAMES_PER_SECOND [whole]

With `whole`, ufbx also works out the nodes' places in the world, which is slow.
It is a program of its own because the binding can crash when its objects are freed.
"""

import json
import os
import sys

import ufbx

scene, rate = ufbx.load_file(sys.argv[1]), float(sys.argv[2])
everything = list(scene.nodes)
nodes = [node for node in everything if not node.is_root]
stacks, kept = list(scene.anim_stacks), []


def keep(thing):
    kept.append(thing)
    return thing


def local(stack, node):
    count, anim = round((stack.time_end - stack.time_begin) * rate), keep(stack.anim)
    steps = (
        ufbx.evaluate_transform(anim, node, stack.time_begin + x / rate) for x in range(count + 1)
    )
    return [[*each.translation, *each.rotation, *each.scale] for each in steps]


def in_world(stack):
    count, places = round((stack.time_end - stack.time_begin) * rate), {}
    for frame in range(count + 1):
        posed = keep(ufbx.evaluate_scene(scene, keep(stack.anim), stack.time_begin + frame / rate))
        for node in keep(list(posed.nodes)):
            places.setdefault(node.name, []).append([*keep(node.node_to_world).c3])
    return places


settings = keep(scene.settings)
found = {
    "fps": settings.frames_per_second,
    "metres": settings.unit_meters,
    "up": "+-"[settings.axes.up % 2] + "XYZ"[settings.axes.up // 2],
    "parents": {x.name: node.name for node in everything for x in keep(list(node.children))},
    "materials": [each.name for each in keep(list(scene.materials))],
    "ranges": {stack.name: [stack.time_begin, stack.time_end] for stack in stacks},
    "rests": {x.name: [*(own := keep(x.local_transform)).rotation, *own.scale] for x in nodes},
    "joints": [node.name for node in nodes if keep(node.bone)],
    "worlds": {stack.name: in_world(stack) for stack in stacks if sys.argv[3:]},
    "takes": {stack.name: {node.name: local(stack, node) for node in nodes} for stack in stacks},
}
print(json.dumps(found), flush=True)
os._exit(0)
