"""The GitHub repository. Nothing is written to it."""

from rootcase.starter.doctor.parts import TIMEOUT_SECONDS, Health, Setup


def github(setup: Setup) -> Health:
    settings = setup.settings.github
    if not settings.repo:
        return Health("off", "No issues are opened.", "Set ROOTCASE_GITHUB_REPO and GITHUB_TOKEN.")

    from rootcase.connectors.github.client import connect
    from rootcase.connectors.github.pulls import project_path

    with connect(settings.model_copy(update={"timeout_seconds": TIMEOUT_SECONDS})) as hub:
        about = hub.about
        if about.archived or not about.has_issues:
            return Health("failed", f"{hub.name} takes no issues.", "Turn them on, or unarchive it.")
        if settings.pull_requests and setup.settings.has_project:
            base = settings.base_branch or about.default_branch
            path = str(project_path(setup.settings) / "dbt_project.yml")
            if about.permissions.get("push") is False and hub.login:
                fix = "Give it write access, or set `github.pull_requests = false`."
                return Health("warning", f"{hub.login} may not push branches to {hub.name}.", fix)
            if (head := hub.head(base)) is None:
                return Health("warning", f"{hub.name} has no branch {base}.", "Set `github.base_branch`.")
            if hub.read(path, head) is None:
                fix = "Set `github.project_path` to the dbt project's folder in the repository."
                return Health("warning", f"{hub.name} has no {path} on {base}.", fix)
        if not about.private:
            fix = "Name a private repository if findings should not be public."
            return Health(
                "warning", f"{hub.name} is public, and issues quote values from the warehouse.", fix
            )
        return Health("ok", f"Issues go to {hub.name}, as {hub.login or 'an app'}.")
