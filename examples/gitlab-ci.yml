# Copy this into .gitlab-ci.yml, and set SUITE, FROM and TO. The job passes only on `go`.
qualify:
  image: python:3.12
  timeout: 45m
  variables:
    # Anything that pip installs: your clone of the suite at a tag, or a wheel.
    SUITE: git+https://gitlab.example.com/OWNER/kube-scheduling-conformance@TAG
    FROM: "1.33.4"
    TO: "1.34.3"
    # Such as: --accepted accepted.yaml --manifests deploy. conformance.toml is read too.
    QUALIFY_OPTIONS: ""
    # GitLab caches only what is in the project's folder.
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: qualify
    paths: [.cache/kube-scheduling-conformance]
    when: always
  script:
    - python -m pip install "$SUITE"
    - |
      read -ra options <<<"$QUALIFY_OPTIONS"
      conformance qualify --from "$FROM" --to "$TO" --out qualification "${options[@]}"
  artifacts:
    when: always
    paths: [qualification]
    reports:
      junit: qualification/to/junit.xml
