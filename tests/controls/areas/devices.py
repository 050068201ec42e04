from tests.controls.control import NO_ERROR, Control, of_release

CONTROLS = {
    "devices.wait-for-volume-without-nomination": Control(
        "PreBindOrder DynamicResources VolumeBinding", "never to be allocated"
    ),
    "devices.wait-for-volume-despite-nomination": Control(
        "PreBindOrder DynamicResources VolumeBinding", "never to be allocated"
    ),
    "devices.allocated-while-volume-waits": of_release("to be allocated, but"),
    "devices.failure-cancels-volume-wait": of_release(NO_ERROR),
}
