"""From a bundle or a finding to a folder that needs only kubectl."""
