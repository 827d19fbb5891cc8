"""The errors that users see."""


class IKLockError(Exception):
    """A refusal: the message names the cause and the way out, and nothing has changed."""


class DrivenBoneError(IKLockError):
    """The rig's own IK moves this bone, so its control is the one to lock."""

    def __init__(self, bone: str, control: str) -> None:
        super().__init__(f"The rig's IK drives '{bone}'. Lock its control '{control}' instead")
        self.bone = bone
        self.control = control
