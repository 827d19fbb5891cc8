"""The errors that users see."""


class IKLockError(Exception):
    """A refusal: the message names the cause and the way out, and nothing has changed."""


class DrivenBoneError(IKLockError):
    """The rig's own IK moves this bone, so its control is the one to lock."""

    def __init__(self, bone: str, control: str, rig: str) -> None:
        super().__init__(f"The IK of '{rig}' drives '{bone}'. Lock its control '{control}' instead")
        self.bone = bone
        self.control = control


class Remark(str):
    """A note that says what was done, and is no warning."""
