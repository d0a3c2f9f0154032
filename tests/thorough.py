"""The cases that run only under LOADERBENCH_ALL_SETTINGS, so that CI stays within its time.

Each is a further form of something that another case tests in every run.
"""

# For each file, words that a case's name holds.
THOROUGH = {
    "check/test_findings.py": (
        *("[repeated_text_on_ranks-", "[repeated_pictures-", "[repeated_weights-", "[repeated_own_lists-"),
        *("[repeated_by_growing-", "[repeated_made_from_numbers-", "[repeated_in_a_generator-"),
        *("[same_order_in_lasting_workers-", "[same_draws_by_index-", "[same_draws_of_own_generator-"),
        *("[uneven_empty_rank-", "[resume_from_the_start-"),
        *("[repeated_by_seed-", "[same_draws_in_stream-"),
    ),
    "check/test_samples.py": (
        *("[leak_by_each_ranks_split]", "[leak_through_wrappers]", "[leak_by_concatenating]"),
        *("[validation_augmented_after_a_peek]", "[validation_augmented_in_own_code]"),
        *("[preprocessing_differs_by_half]", "[preprocessing_differs_in_constants]"),
        *("[classes_differ_in_a_table]", "[mask_misaligned_by_own_crops]", "[mask_misaligned_by_staying]"),
        *("[bad_values_by_scaling_in_the_step]", "[changed_in_place_in_boxes]"),
        *("by trying on]", "by giving zeros]", "by asking first]", "by giving None]"),
        *("[leak_by_samplers]", "[preprocessing_differs_in_channels]", "[mask_misaligned_in_v2]"),
    ),
    "check/test_libraries.py": (
        *("[classes_differ]", "[mask_misaligned]", "[validation_augmented]", "[preprocessing_differs]"),
        *("[truncated_by_packing]", "[sft_with_packing]", "[with_nodes]", "[masked_model]"),
        # test_tokens.py has these kinds without the libraries.
        *("[double_start_token]", "[padding_unmasked]", "[shifted_twice]", "[no_labels]"),
    ),
    "check/test_frameworks.py": ("[resampled_shards-", "trainer-..-bare]"),
    "check/test_stack.py": ("[3.13-",),
    # The advice tries only the maintained libraries by itself, and Ray's two nodes take a minute.
    "libraries/test_exports.py": ("[hub-", "[squirrel-", "[torchdata-", "[mosaic-", "[ray_data-"),
}
