"""Names and tags of everything that is stored in a user's file."""

import re
from collections.abc import Container
from itertools import count

FORMAT_VERSION = 6

COLLECTION = "GH_IK_Lock_Points"
BASE_TRACK = "GH_IK_Lock_Base"

CONSTRAINT_PREFIX = "GHIKLock"
LOCATION_CONSTRAINT = "GHIKLockLocation"
ROTATION_CONSTRAINT = "GHIKLockRotation"
SQUARE_CONSTRAINT = "GHIKLockSquare"
LIMIT_CONSTRAINT = "GHIKLockLimit"
LIMB_CONSTRAINT = "GHIKLockLimb"
TURN_CONSTRAINT = "GHIKLockTurn"
FOLLOW_CONSTRAINT = "GHIKLockFollow"
CONTACT_CONSTRAINT = "GHIKLockContact"
AIM_CONSTRAINT = "GHIKLockAim"
FINISH_CONSTRAINT = "GHIKLockFinish"
PIVOT_CONSTRAINT = "GHIKLockPivot"
TOES_CONSTRAINT = "GHIKLockToes"
DIGIT_CONSTRAINT = "GHIKLockDigit"
ARC_CONSTRAINT = "GHIKLockFinishArc"
PULL_CONSTRAINT = "GHIKLockPull"
OFFSET_CONSTRAINT = "GHIKLockOffset"
RECORDING_CONSTRAINT = "GHIKLockRecording"
LOCK_NAME = re.compile(r"_Lock_(-?\d{4,})")

# Custom properties. None points at a user's object, which would keep it alive once it is deleted.
TAG_PREFIX = "gh_ik_lock_"
ANCHOR_TYPE_TAG = "gh_ik_lock_anchor_type"
ID_TAG = "gh_ik_lock_id"
ORIGIN_TAG = "gh_ik_lock_origin"
ROLE_TAG = "gh_ik_lock_role"
VERSION_TAG = "gh_ik_lock_version"
BLUEPRINT_TAG = "gh_ik_lock_blueprint"
RECORD_TAG = "gh_ik_lock_record"
#: Beside a record: the user's action that the lock belongs to.
OWNER_TAG = "gh_ik_lock_belongs_to"
#: On a user's action: the keys of its locks. A copy of the action inherits it.
LOCKS_TAG = "gh_ik_lock_locks"
#: On an action with root motion: JSON of the values that its root had before it was keyed.
UNKEYED_TAG = "gh_ik_lock_unkeyed"
#: On a character: JSON of the corrections to its map of a source's bones.
BONE_MAP_TAG = "gh_ik_lock_bone_map"
#: On an action that a retarget made: the name of the character that it is for.
RETARGETED_TAG = "gh_ik_lock_retargeted_for"
#: On an action that a bake gave a manual frame range: JSON of that range, and a digest.
LENGTH_TAG = "gh_ik_lock_length"
#: On an object with a recording: a digest of that.
RECORDED_TAG = "gh_ik_lock_recorded"
#: On a lock's empty: the helper whose recorded motion it follows.
LEADER_TAG = "gh_ik_lock_leader"
#: On an automatic lock's empty: what the lock was like when it was made.
AS_MADE_TAG = "gh_ik_lock_as_made"
#: On a contact's empty: where its goal is on each frame.
PATH_TAG = "gh_ik_lock_path"
#: On a contact's empty that has no parent: where its character stood.
STAGE_TAG = "gh_ik_lock_stage"
#: On a stored clean-up: JSON of its row in the table, and whether the clip shows its old keys.
ROW_TAG = "gh_ik_lock_row"
SHOWS_BEFORE_TAG = "gh_ik_lock_shows_before"
#: On a user's action: whether they say that it has ground.
GROUND_TAG = "gh_ik_lock_ground"
#: On a user's action: it is not ticked for Clean All Actions.
UNTICKED_TAG = "gh_ik_lock_unticked"
#: On an anchor: its activations rest on the mesh that it is parented to.
RESTS_TAG = "gh_ik_lock_rests"
AIM_PROPERTY = "gh_ik_lock_aim"

# Values of ROLE_TAG.
LOCK_ROLE = "lock"
BASE_ROLE = "base"
HELPER_ROLE = "helper"
ANCHOR_ROLE = "anchor"
COLLECTION_ROLE = "collection"
#: What a reversible bake stores, and the copy of a lock's empty in it.
KEEPSAKE_ROLE = "keepsake"
KEPT_ROLE = "kept"
#: What a reversible clean-up of one clip stores.
CLEANUP_ROLE = "cleanup"

# The origins of a contact that Auto Lock found, and of an anchor's activation.
AUTO_ORIGIN = "auto"
ANCHOR_ORIGIN = "anchor"

MAX_NAME_BYTES = 63


def fit(stem: str, ending: str = "") -> str:
    """Join the two, shortening the stem until Blender can store the whole."""
    room = MAX_NAME_BYTES - len(ending.encode())
    return stem.encode()[:room].decode(errors="ignore") + ending


def unique(stem: str, ending: str, taken: Container[str]) -> str:
    """The first name that is free, with a numbered suffix where needed."""
    name, number = fit(stem, ending), 0
    while name in taken:
        number += 1
        name = fit(stem, f"{ending}.{number:03d}")
    return name


def numbered(name: str, taken: Container[str]) -> str:
    """The same for a name that may be of any length."""
    options = (f"{name}.{number:03d}" if number else name for number in count())
    return next(each for each in options if each not in taken)


def frame_digits(frame: int) -> str:
    return f"{'-' * (frame < 0)}{abs(frame):04d}"


def lock_name(bone: str, frame: int, taken: Container[str]) -> str:
    return unique(bone, f"_Lock_{frame_digits(frame)}", taken)


def frame_in(name: str, otherwise: int) -> int:
    """The frame that a lock's name was given."""
    named = LOCK_NAME.search(name)
    return int(named[1]) if named else otherwise
