from footfall.api import command


def perform(name, work, settings, **options):
    """A command whose `work` is given its checkpoint folder."""
    request = command.Request(lambda folder: work(folder and folder.checkpoints), settings)
    return command.perform(name, request, **options)
