"""Host objects that point at each other, or at what does not last."""

import gc

import pytest

import gputest
from gputest import KernelError, cmp

SOURCE = """#include <string>
    #include <vector>
    static std::vector<int> order;
    std::vector<int> destroyed() { return order; }
    struct Node {
      int value;
      Node* next = nullptr;
      Node(int value) : value(value) {}
      ~Node() { order.push_back(value); }
      void link(Node* other) { next = other; }
      int next_value() const { return next->value; }
    };
    void destroy(Node* node) { delete node; }
    struct Owner {
      Node* node = nullptr;
      void adopt(Node* given) { node = given; }
      ~Owner() { delete node; }
    };
    struct Sink {
      std::vector<int> items;
      Sink(std::vector<int> given) : items(std::move(given)) {}
      void trade(std::vector<int>& other) { items.swap(other); }
    };
    static int level;
    void set_level(int to) { level = to; }
    struct Gauge {
      int* seen = &level;
      ~Gauge() {}
      int read() const { return *seen; }
    };
    template <class T> struct Late { ~Late() {} };
"""


@pytest.fixture
def graph(backend):
    return gputest.compile(SOURCE)


def test_objects_that_point_at_each_other_are_collected(graph):
    first, second, tail = (graph.new("Node", value) for value in (1, 2, 3))
    tail.link(first)
    first.link(second)
    second.link(first)
    del first, second
    assert (tail.next_value(), len(graph.host("destroyed")())) == (1, 0)
    del tail
    order = list(graph.host("destroyed")())
    assert order in ([3, 1, 2], [3, 2, 1])


@pytest.mark.parametrize("step", [1, -1])
def test_an_object_is_collected_before_those_that_it_keeps(graph, step):
    nodes = [graph.new("Node", value) for value in range(3)[::step]][::step]
    nodes[0].link(nodes[1])
    nodes[1].link(nodes[2])
    nodes.append(nodes)
    del nodes
    gc.collect()
    cmp(graph.host("destroyed")(), [0, 1, 2])


def test_an_object_that_the_code_deletes_is_not_destroyed_again(graph):
    with graph.new("Node", 1) as node:
        graph.host("destroy")(node)
        with pytest.raises(KernelError, match="read an object that has been destroyed"):
            node.next_value()
    with graph.new("Owner") as owner:
        owner.adopt(graph.new("Node", 2))
    cmp(graph.host("destroyed")(), [1, 2])


def test_a_pointer_to_a_closed_object_is_a_finding(graph):
    node = graph.new("Node", 1)
    with graph.new("Node", 2) as other:
        node.link(other)
    with pytest.raises(KernelError, match="read an object that has been destroyed"):
        node.next_value()


def test_an_object_may_take_a_vectors_elements(graph):
    with graph.new("Sink", [1, 2]) as sink:
        cmp(sink.trade.run([3])["other"], [1, 2])
        cmp(sink.items, [3])


def test_a_pointer_to_a_variable_follows_it_to_another_build(graph):
    gauge = graph.new("Gauge")
    graph.new("Late<int>").close()
    graph.host("set_level")(5)
    assert gauge.read() == 5


def test_a_replaced_operator_new_gets_every_block(cpu, tmp_path):
    (tmp_path / "pool.cpp").write_text("""#include <cstdlib>
        void* operator new(size_t size) { return (char*)malloc(size + 16) + 16; }
        void operator delete(void* block) noexcept { if (block) free((char*)block - 16); }
        void operator delete(void* block, size_t) noexcept { operator delete(block); }""")
    (tmp_path / "thing.cpp").write_text("""struct Thing { int value = 4; ~Thing() {} };
        bool is_from_pool(Thing* thing) { return (unsigned long)thing % 4096 != 0; }""")
    module = gputest.compile([tmp_path / "pool.cpp", tmp_path / "thing.cpp"])
    things = [module.new("Thing") for _ in range(2)]
    assert any(map(module.host("is_from_pool"), things))
    for thing in things:
        thing.close()
