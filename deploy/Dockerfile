# One image for the worker, the server and the DataHub action. Build it from the repository's root.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/rootcase UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /src
# The `demo` and `postgres` extras bring dbt and its adapters, which compile a project's earlier code
# where the artifacts are not enough. The console is part of the package, and needs no build.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra actions --extra demo --extra postgres --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra actions --extra demo --extra postgres --no-editable

FROM python:3.11-slim
ARG UID=1000
# Code changes are read from git, which distrusts a mounted repository that another user owns.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory /project \
    && useradd --no-log-init --create-home --uid "$UID" rootcase \
    && install --directory --owner rootcase /var/lib/rootcase /project
COPY --from=build /opt/rootcase /opt/rootcase
ENV PATH=/opt/rootcase/bin:$PATH \
    PYTHONSAFEPATH=1 \
    PYTHONUNBUFFERED=1 \
    ROOTCASE_HOME=/var/lib/rootcase \
    DATAHUB_TELEMETRY_ENABLED=false \
    DBT_SEND_ANONYMOUS_USAGE_STATS=false \
    DO_NOT_TRACK=1 \
    GX_ANALYTICS_ENABLED=false
# A number, since Kubernetes cannot tell that a name is not root.
USER $UID
WORKDIR /project
EXPOSE 8000
# Passes signals on, and reaps what dbt and remedies leave behind.
ENTRYPOINT ["tini", "-s", "--"]
CMD ["rootcase", "--help"]
