"""What a fault can do to a real component."""

from conformance.relay import api

SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Fault(api.Fault):
    """The base changes nothing."""

    def configure(self, config):
        """Change the KubeSchedulerConfiguration in place."""

    def flags(self, arguments):
        return arguments

    def before_start(self, program, arguments):
        """Change what the program is going to find."""

    def on_sigterm(self, arguments):
        """Do something in the program's name before it gets the signal."""

    def answers(self, request, send):
        *_, answer = map(send, self.sends(request))
        return answer

    def sends(self, request):
        """The requests that reach the API server in place of this one. The last gives the answer."""
        return [request]

    @property
    def hears_sigterm(self):
        return type(self).on_sigterm is not Fault.on_sigterm

    @property
    def needs_relay(self):
        return type(self).sees is not Fault.sees or type(self).sends is not Fault.sends
