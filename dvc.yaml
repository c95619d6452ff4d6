# Each stage depends on its stamp: a hash of its code, and of the inputs that DVC cannot track.
# `meta` is for Lendfolio: which stages train, which files the stamp watches, and which follow one run's options.
# Outputs that other commands read are `persist`ent, so that a failed run leaves the last good ones.
stages:
  stamp:
    cmd: lendfolio stage stamp
    always_changed: true
    outs:
      - data/stamps: {persist: true, cache: false}
  ingest:
    cmd: lendfolio stage ingest
    meta: {watches: [mapping.yaml]}
    deps: [data/stamps/ingest, data/raw/loans]
    params: [data]
    outs: [data/ingested]
  validate:
    cmd: lendfolio stage validate
    meta: {watches: [gx/expectations/loans.json]}
    deps: [data/stamps/validate, data/ingested]
    params: [data]
    outs:
      - data/book: {persist: true}
    metrics:
      - metrics/data.json: {persist: true}
  listings:
    cmd: lendfolio stage listings
    meta: {watches: [mapping.yaml, gx/expectations/listings.json]}
    deps: [data/stamps/listings, data/raw/listings]
    params: [data]
    outs: [data/listings, data/listing_columns.json]
  bids:
    cmd: lendfolio stage bids
    meta: {watches: [gx/expectations/bids.json]}
    deps: [data/stamps/bids, data/raw/bids, data/book/loans.parquet]
    params: [data]
    outs:
      - data/bids: {persist: true}

  features:
    cmd: lendfolio stage features
    meta: {trains: true}
    deps: [data/stamps/features, data/book/loans.parquet, data/listing_columns.json]
    params: [history, model.exclude_features]
    outs: [models/encoder]
  cluster:
    cmd: lendfolio stage cluster
    meta: {trains: true}
    deps: [data/stamps/cluster, data/book/loans.parquet, models/encoder]
    params: [history, model.clusters, model.seed]
    outs: [models/clusters]
  train:
    cmd: lendfolio stage train
    meta: {trains: true}
    deps: [data/stamps/train, data/book/loans.parquet, models/encoder, models/clusters]
    params: [history, model]
    outs: [models/experts]
  valuation:
    cmd: lendfolio stage valuation
    meta: {trains: true}
    deps: [data/stamps/valuation, data/book/loans.parquet, data/bids/past.parquet, models/experts]
    params: [history, valuation]
    outs: [models/kernels, data/out_of_fold.parquet]
  evaluate:
    cmd: lendfolio stage evaluate
    meta: {trains: true}
    deps: [data/stamps/evaluate, data/book/loans.parquet, data/out_of_fold.parquet, models/experts, models/kernels]
    params: [history, model, valuation]
    outs: [models/candidate, metrics/calibration.csv]
    metrics: [metrics/model.json]
  promote:
    cmd: lendfolio stage promote
    meta: {trains: true}
    always_changed: true
    deps: [models/candidate]
    outs:
      - models/decision.json: {persist: true}

  champion:
    cmd: lendfolio stage champion
    always_changed: true
    deps: [models/decision.json]
    outs:
      - models/champion: {persist: true}
  score:
    cmd: lendfolio stage score
    deps: [data/stamps/score, models/champion/bundle, data/listings, data/bids/open.parquet]
    outs: [data/scores]
  portfolio:
    cmd: lendfolio stage portfolio
    meta: {watches: ["ledger/owned/[0-9]*"], takes_request: true}
    deps: [data/stamps/portfolio, data/scores, data/book/loans.parquet, data/bids/open.parquet, models/champion, data/monitor.json]
    params: [portfolio, history]
    outs: [data/portfolio]
    metrics: [metrics/portfolio.json]
  monitor:
    cmd: lendfolio stage monitor
    deps: [data/stamps/monitor, models/champion/bundle, data/scores, data/book/loans.parquet]
    params: [monitoring, history]
    outs:
      - data/monitor.json
      - data/drift: {persist: true, cache: false}  # or DVC's run cache would keep megabytes of each check
  report:
    cmd: lendfolio stage report
    meta: {watches: ["reports/studies/*.json"]}
    deps: [data/stamps/report, models/champion, data/portfolio, data/monitor.json, data/book, data/listings, data/bids]
    outs:
      - data/report: {cache: false}
  publish:
    cmd: lendfolio stage publish
    always_changed: true
    deps: [data/report]

plots:
  - metrics/calibration.csv: {x: expected, y: observed, title: Default rate of later loans by tenth of risk}
