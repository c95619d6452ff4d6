# Lendfolio applies the suites loans, listings and bids in expectations/, and stores its results in
# uncommitted/validations/. Open this project with great_expectations.get_context(mode="file").
config_version: 4.0
analytics_enabled: false
config_variables_file_path: uncommitted/config_variables.yml

expectations_store_name: expectations_store
validation_results_store_name: validation_results_store
checkpoint_store_name: checkpoint_store
stores:
  expectations_store:
    class_name: ExpectationsStore
    store_backend: {class_name: TupleFilesystemStoreBackend, base_directory: expectations/}
  validation_results_store:
    class_name: ValidationResultsStore
    store_backend: {class_name: TupleFilesystemStoreBackend, base_directory: uncommitted/validations/}
  checkpoint_store:
    class_name: CheckpointStore
    store_backend: {class_name: TupleFilesystemStoreBackend, base_directory: checkpoints/, suppress_store_backend_id: true}
  validation_definition_store:
    class_name: ValidationDefinitionStore
    store_backend: {class_name: TupleFilesystemStoreBackend, base_directory: validation_definitions/}

data_docs_sites:
  local_site:
    class_name: SiteBuilder
    store_backend: {class_name: TupleFilesystemStoreBackend, base_directory: uncommitted/data_docs/local_site/}
    site_index_builder: {class_name: DefaultSiteIndexBuilder}
