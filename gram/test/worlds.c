#include "gram/manager/nodes/world_layout.h"

#include "common/test/unit.h"

enum { RANK_MAX = 40 };

static void assert_mapping(const uint32_t *node_of, uint32_t size, const char *expected)
{
    char *mapping = world_format_mapping(node_of, size);

    assert_string_equal(mapping, expected);
    free(mapping);
}

TEST(regular_placements_take_one_block)
{
    assert_mapping((uint32_t[]){0, 0, 1, 1, 2, 2}, 6, "(vector,(0,3,2))");
    assert_mapping((uint32_t[]){0, 1, 2, 0, 1, 2, 0}, 7, "(vector,(0,3,1))");
    assert_mapping((uint32_t[]){0, 0, 0, 1}, 4, "(vector,(0,1,3),(1,1,1))");
}

/* As MPICH reads it: the blocks in turn, from the top again until every rank is placed. */
static void expand(const char *mapping, uint32_t *node_of, uint32_t size)
{
    char *block = strchr(mapping + 1, '(');

    for (uint32_t rank = 0; rank < size;) {
        unsigned long first = strtoul(block + 1, &block, 10),
                      nodes = strtoul(block + 1, &block, 10);
        unsigned long each = strtoul(block + 1, &block, 10);
        for (unsigned long i = 0; i < nodes * each && rank < size; i++)
            node_of[rank++] = (uint32_t)(first + i / each);
        block = strchr(strchr(block, '(') ? block : mapping + 1, '(');
    }
}

TEST(any_placement_reads_back)
{
    for (int trial = 0; trial < 3000; trial++) {
        uint32_t node_of[RANK_MAX] = {}, read_back[RANK_MAX] = {},
                 size = 1 + (uint32_t)random_below(RANK_MAX);
        uint32_t nodes = 0, period = 1 + (uint32_t)random_below(RANK_MAX);
        for (uint32_t rank = 0; rank < size; rank++) {
            node_of[rank] =
                rank < period ? (uint32_t)random_below(nodes + 1) : node_of[rank - period];
            nodes += node_of[rank] == nodes;
        }
        char *mapping = world_format_mapping(node_of, size);
        expand(mapping, read_back, size);
        assert_memory_equal(read_back, node_of, size * sizeof *node_of);
        free(mapping);
    }
}

TEST(a_mapping_too_long_for_mpich_is_not_given)
{
    uint32_t node_of[600];

    for (uint32_t rank = 0; rank < COUNT_OF(node_of); rank++)
        node_of[rank] = rank / 3 * 2 + (rank % 3 > 0);
    assert_null(world_format_mapping(node_of, COUNT_OF(node_of)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regular_placements_take_one_block),
        cmocka_unit_test(any_placement_reads_back),
        cmocka_unit_test(a_mapping_too_long_for_mpich_is_not_given),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
