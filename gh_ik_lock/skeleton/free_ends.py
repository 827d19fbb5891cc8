"""Free feet and hands: bones outside a limb's hierarchy that only their keys hold to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import isclose

import numpy as np
from bpy.types import Object

from ..blender.bones import rest_bones
from ..motion import rotations
from ..motion.arrays import Points, PoseMatrices
from .controls import IKChain
from .joints import Joint, Tree
from .loose import Candidate, candidates
from .naming import Role
from .samples import POSES_PER_CLIP, clips_moving, sample_poses
from .segments import SAME_POINT, Span
from .skin import Skin

CLIPS_PER_ROUND = 3
ROUNDS = 4
# Distances are shares of the limb's length. A pose tells something once it has moved this far.
TELLING = 0.08
TIGHT = 0.03


@dataclass
class _Evidence:
    """How far the end is from the limb's last bone, in the poses that could tell."""

    gaps: list[float] = field(default_factory=list)
    riding: int = 0
    bends: bool = False
    # One clean clip is proof: the others may over-stretch the limb, or be another character's.
    is_proven: bool = False

    @property
    def share(self) -> float:
        return self.riding / len(self.gaps) if self.gaps else 0.0

    @property
    def gap(self) -> float:
        return sorted(self.gaps)[len(self.gaps) // 3] if self.gaps else 0.0


def free_spans(rig: Object, tree: Tree, skin: Skin, chains: Sequence[IKChain]) -> list[Span]:
    """Keys say nothing of a limb that IK moves. Where that IK is muted, only the motion counts."""
    held = held_by_ik(chains)
    muted = {name for chain in chains if chain.is_muted for name in chain.bones}
    possible = [each for each in candidates(tree) if each.last.name not in held]
    if not possible or rig.pose is None:
        return []
    evidence = _watch(rig, possible)
    possible = [x for x in possible if x.last.name not in muted or evidence[x].riding >= 3]
    likely = [
        each
        for each in possible
        if _rides(each, evidence[each], possible) and _is_real_end(each, skin)
    ]
    spans = []
    while likely:
        best = _best_end(min(likely, key=lambda x: _rank(x, evidence[x])), likely, evidence, skin)
        spans.append(best.span)
        likely = [each for each in likely if not _clash(each, best)]
    order = list(tree.joints.values())
    return sorted(spans, key=lambda span: order.index(span.upper))


def held_by_ik(chains: Sequence[IKChain]) -> set[str]:
    return {name for x in chains if not (x.is_muted or x.posed_end) for name in x.bones}


def _watch(rig: Object, possible: Sequence[Candidate]) -> dict[Candidate, _Evidence]:
    """Look at a few clips at a time, for as long as some limb is in doubt."""
    evidence = {each: _Evidence() for each in possible}
    limbs = dict.fromkeys(x.name for each in possible for x in (each.span.upper, each.last))
    clips = clips_moving(rig, limbs)
    for _ in range(ROUNDS):
        settled = {each.last for each in possible if each.is_hinted and evidence[each].is_proven}
        possible = [
            x for x in possible if x.last not in settled and not _is_hopeless(x, evidence[x])
        ]
        batch = list(islice(clips, CLIPS_PER_ROUND)) if possible else []
        if not batch:
            break
        bones = dict.fromkeys(x.name for each in possible for x in (each.last, each.end))
        poses = sample_poses(rig, bones, batch)
        for each in possible:
            _weigh(rig, each, poses, evidence[each])
    return evidence


def _is_hopeless(candidate: Candidate, evidence: _Evidence) -> bool:
    return not candidate.is_hinted and len(evidence.gaps) >= POSES_PER_CLIP and evidence.share < 0.3


def _weigh(
    rig: Object, candidate: Candidate, poses: dict[str, PoseMatrices], evidence: _Evidence
) -> None:
    end, upper, size = candidate.end, candidate.span.upper, candidate.length

    def place_on(joint: Joint | None) -> Points:
        """Where the end would be as this bone's child."""
        if joint is None:
            return np.array(end.head)
        local = rest_bones(rig)[joint.name].matrix_local.inverted_safe() @ end.head
        return rotations.transform(poses[joint.name], np.array(local))

    place, ankle = poses[end.name][:, :3, 3], place_on(candidate.last)
    leg, miss = ankle - poses[upper.name][:, :3, 3], place - ankle
    # IK that could not reach its goal left the limb pointing at it.
    outward = rotations.unit(leg)
    beyond = np.maximum(np.sum(miss * outward, axis=1, keepdims=True), 0)
    gap = rotations.length(miss - 0.75 * beyond * outward) / size
    moved = rotations.length(place - place_on(upper.parent)) / size
    telling = np.maximum(gap, moved) > TELLING
    evidence.gaps += gap[telling].tolist()
    evidence.riding += int(np.sum(telling & (gap < 0.4 * moved) & (gap < 0.15)))
    evidence.bends |= bool(np.ptp(rotations.length(leg)) > 0.01 * size)
    tells, is_tight = (each.reshape(-1, POSES_PER_CLIP) for each in (telling, gap < TIGHT))
    evidence.is_proven |= bool(np.any((tells.sum(axis=1) >= 3) & is_tight.all(axis=1)))


def _rides(candidate: Candidate, evidence: _Evidence, possible: Sequence[Candidate]) -> bool:
    """The more the rest pose and the names vouch for an end, the less the motion has to."""
    hints = candidate.is_aimed_at + candidate.is_named
    if not hints:
        return evidence.bends and len(evidence.gaps) >= 3 and evidence.share >= 0.6
    if len(evidence.gaps) >= 3:
        return evidence.is_proven or evidence.share >= (0.1 if hints == 2 else 0.3)
    if candidate.is_named:
        return candidate.is_aimed_at or bool(candidate.span.angle < np.radians(60))
    twins = (other for other in possible if other.is_aimed_at and not _clash(candidate, other))
    has_twin = any(isclose(other.length, candidate.length, rel_tol=0.1) for other in twins)
    return has_twin and candidate.hangs_from_root


def _is_real_end(candidate: Candidate, skin: Skin) -> bool:
    """A limb that is whole without it only has a follower there, unless that carries skin."""
    end, rival = candidate.end, candidate.rival
    is_called_so = end.role is Role.END and not end.hint.is_ik
    if rival is None and (is_called_so or len(candidate.span.chain) == 3):
        return True
    if rival and end.hint.is_ik and rival.role is Role.END:
        return False
    if skin.exists:
        return skin.is_on_or_below(end)
    return rival is None or (is_called_so and rival.role is not Role.END)


def _rank(candidate: Candidate, evidence: _Evidence) -> tuple[bool, bool, float, float]:
    reach = candidate.last.distance(candidate.end)
    return not candidate.is_hinted, not evidence.gaps, round(evidence.gap, 2), reach


def _best_end(
    first: Candidate, likely: list[Candidate], evidence: dict[Candidate, _Evidence], skin: Skin
) -> Candidate:
    """Of a foot, its toe and its controls, which all ride along, the foot."""
    limit = evidence[first].gap + TIGHT
    group = [x for x in likely if x.last is first.last and evidence[x].gap <= limit]

    def is_toe(each: Candidate) -> bool:
        feet = (x for x in group if x.end in each.end.ancestors())
        nearer = (x for x in feet if x.last.distance(x.end) < each.last.distance(each.end))
        return any(is_apart(x, each) for x in nearer)

    def is_apart(a: Candidate, b: Candidate) -> bool:
        return a.end.distance(b.end) > SAME_POINT * a.length

    def merit(each: Candidate) -> tuple[bool, ...]:
        end = each.end
        is_near = not is_apart(each, nearest)
        return skin.is_on_or_below(end), is_near, skin.is_on(end), each.is_named, not end.hint.is_ik

    feet = [each for each in group if not is_toe(each)]
    nearest = min(feet, key=lambda each: _rank(each, evidence[each]))
    return max(feet, key=merit) if len(feet) > 1 else nearest


def _clash(a: Candidate, b: Candidate) -> bool:
    """Whether two candidates lay claim to the same limb or the same foot."""
    is_related = a.end is b.end or a.end in b.end.ancestors() or b.end in a.end.ancestors()
    return is_related or not set(a.span.chain).isdisjoint(b.span.chain)
