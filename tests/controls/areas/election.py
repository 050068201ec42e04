from tests.controls.control import Control

CONTROLS = {"lifecycle.coordinated-election[gate=on]": Control("ElectsNobody", "the lease to have a holder")}
