FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/transom && /opt/transom/bin/pip install --no-cache-dir ".[postgres,otel,scripts]"

FROM python:3.13-slim
COPY --from=build /opt/transom /opt/transom
RUN useradd --uid 10001 --create-home transom && install -d -o transom /app /data
USER transom
ENV PATH=/opt/transom/bin:$PATH XDG_DATA_HOME=/data
# Mount transom.toml, the document and the guides here.
WORKDIR /app
# The default store, where this user cannot write to /app.
VOLUME /data
EXPOSE 8000
# The empty ProxyHandler keeps the check from going to HTTP_PROXY.
HEALTHCHECK --interval=10s --start-period=10s \
  CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["transom"]
CMD ["serve", "--host", "0.0.0.0"]
