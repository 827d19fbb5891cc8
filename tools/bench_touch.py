"""Time Rest On and a grip against a dense mesh."""

import bpy  # isort: skip
import bmesh

from gh_ik_lock import api
from gh_ik_lock.cli.quiet import quiet
from tests.support.touching import cup_in, right_arm, standing, table_for

from .timing import RUNS, best_seconds, check, finish, fresh_file

TRIANGLES, MOST_SECONDS = 100_000, 0.5


def _densify(mesh, run):
    """Each run gets another shape, so that none is known from before."""
    edited = bmesh.new()
    edited.from_mesh(mesh.data)
    bmesh.ops.triangulate(edited, faces=edited.faces)
    cuts = int((TRIANGLES / len(edited.faces)) ** 0.5)
    bmesh.ops.subdivide_edges(edited, edges=edited.edges, cuts=cuts, use_grid_fill=True)
    edited.to_mesh(mesh.data)
    mesh.scale *= 1 + run / 1000
    bpy.context.view_layer.update()
    assert len(mesh.data.polygons) >= TRIANGLES


def _rest(rig, run):
    arm = right_arm(rig)
    table, spot = table_for(rig, arm)
    _densify(table, run)
    lock = api.hold(rig, arm.end, 20, 40, 10, 10)
    return lambda: api.rest(lock, table, spot)


def _grip(rig, run):
    arm = right_arm(rig)
    cup = cup_in(rig, arm, 20)
    _densify(cup, run)
    return lambda: api.carry(cup, (rig, arm.end), 20, 40, grip=True)


def _seconds(prepare, run):
    with quiet():
        fresh_file()
        job = prepare(standing("mannequiny.glb"), run)
    return best_seconds(job, runs=1)


def main():
    print(f"Blender {bpy.app.version_string}, {TRIANGLES:,} triangles")
    jobs = {"Rest On": _rest, "a grip": _grip}
    seconds = {name: min(_seconds(x, run) for run in range(RUNS)) for name, x in jobs.items()}
    passed = [check(f"seconds for {x}", y, at_most=MOST_SECONDS) for x, y in seconds.items()]
    return all(passed)


if __name__ == "__main__":
    finish(main())
