# From the repository's root:
#   docker build -f deploy/Dockerfile --build-context flow=PATH/TO/YOUR/FLOW -t approval-bot .
# A requirements.txt beside the flow is installed for its tools. Without --build-context, the flow is the shop.
FROM scratch AS flow
COPY flows/examples/shop /

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements-dev.txt README.md ./
COPY bot bot
COPY cards cards
COPY flows flows
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -c requirements-dev.txt .
COPY --from=flow . /flow
RUN rm -rf /flow/.env /flow/.approval-bot /flow/.venv /flow/.git \
    && chmod -R a+rX /flow \
    && if [ -f /flow/requirements.txt ]; then /opt/venv/bin/pip install --no-cache-dir -r /flow/requirements.txt; fi \
    && /opt/venv/bin/pip check

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home --home-dir /data bot && install -d -o bot /files
COPY --from=build /opt/venv /opt/venv
COPY --from=build /flow /flow
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 3978
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3978); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["approval-bot"]
CMD ["serve", "/flow", "--metrics-port", "9090"]
