"""The forms that a host class takes in real projects. Most of these need only the host compiler."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

import gputest
from gputest import cmp

pytestmark = pytest.mark.usefixtures("cpu")

FILES = {
    "engine.h": """#pragma once
        #include <memory>
        #include <vector>
        namespace lab { inline namespace v1 {
        using Size = unsigned long;
        extern int destroyed;
        class __attribute__((visibility("default"))) Engine final {
         public:
          struct Options { int gain; };
          struct Probe {
            ~Probe() { destroyed += 100; }
            int read(Options o) { return o.gain; }
          };
          explicit Engine(Size size, Options options = {1});
          Engine(const Engine&) = delete;
          Engine(Engine&&) noexcept;
          ~Engine();
          [[nodiscard]] auto total(const std::vector<int>& more = {}) const -> long;
          void run(int (*callback)(int), int table[], int rounds = 1 < 2);
          static std::unique_ptr<Engine> create();
         private:
          struct Impl;
          std::unique_ptr<Impl> impl_;
        };
        }}""",
    "engine.cpp": """#include "engine.h"
        namespace lab {
        int v1::destroyed;
        struct Engine::Impl { long total; ~Impl() { destroyed++; } };
        Engine::Engine(Size n, Options o) : impl_(new Impl{long(n) * o.gain}) {}
        Engine::Engine(Engine&&) noexcept = default;
        Engine::~Engine() = default;
        auto Engine::total(const std::vector<int>& v) const -> long {
          return impl_->total + v.size();
        }
        void Engine::run(int (*)(int), int* table, int rounds) { impl_->total += rounds * *table; }
        std::unique_ptr<Engine> Engine::create() { return std::unique_ptr<Engine>(new Engine(9)); }
        }""",
    "use.cpp": """#include "engine.h"
        int destroyed() { return lab::destroyed; }
        long total_of(const lab::Engine& engine) { return engine.total(); }""",
}


def compile_files(folder, files, **options):
    for name, text in files.items():
        (folder / name).write_text(text)
    return gputest.compile([folder / name for name in files if not name.endswith(".h")], **options)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_class_that_another_file_defines_needs_no_further_build(tmp_path, monkeypatch, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    files = dict(reversed(FILES.items()))
    module = compile_files(tmp_path, files, options=["-std=c++11", "-O2", f"-ccbin={compiler}"])
    destroyed = module.host("destroyed")
    monkeypatch.setattr(gputest._core, "build", None)
    with module.new("lab::Engine", size=2, options=(3,)) as engine:
        engine.run(None, np.int32([10]))
        assert (engine.total(), engine.total(more=[0]), module.host("total_of")(engine)) == (
            16,
            17,
            16,
        )
    assert module.host("lab::Engine::create")().total() == 9
    assert module.new("lab::Engine::Probe").read((4,)) == 4
    assert destroyed() == 102


def test_a_class_is_found_through_a_compilation_database(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    commands = [
        {"directory": str(tmp_path), "file": name, "arguments": ["g++", "-c", name]}
        for name in ("engine.cpp", "use.cpp")
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
    module = gputest.compile(
        tmp_path / "use.cpp", compile_commands=tmp_path / "compile_commands.json"
    )
    destroyed = module.host("destroyed")
    assert destroyed() == 0
    with module.new("lab::Engine", 4) as engine:
        assert module.host("total_of")(engine) == 4
    assert destroyed() == 1


def test_a_headers_class_is_left_alone_until_it_is_used(tmp_path):
    header = """#include <vector>
        void missing();
        struct Unused { ~Unused() { missing(); } };
        struct Stack {
          std::vector<int> items;
          void push(int x) { items.push_back(x); }
          void declared();
          void broken() { missing(); }
        };
        inline int top(const Stack& stack) { return stack.items.back(); }"""
    source = '#include "stack.h"\nint size_of(Stack* stack) { return stack->items.size(); }'
    module = compile_files(tmp_path, {"stack.h": header, "use.cpp": source})
    stack = module.new("Stack")
    stack.push(4)
    assert (module.host("size_of")(stack), module.host("top")(stack)) == (1, 4)
    with pytest.raises(AttributeError, match=r"(?s)no member 'broken'.*missing"):
        stack.broken()


@pytest.mark.parametrize(("count", "builds"), [(1, 0), (150, 1)])
def test_a_large_library_is_not_in_the_first_build(tmp_path, monkeypatch, count, builds):
    classes = "".join(f"struct C{i} {{ ~C{i}() {{ gone++; }} }};" for i in range(count))
    source = '#include "many.h"\nint count() { return gone; }'
    module = compile_files(tmp_path, {"many.h": f"static int gone; {classes}", "use.cpp": source})
    assert module.host("count")() == 0
    monkeypatch.setattr(gputest._core, "build", build := Mock(wraps=gputest._core.build))
    module.new("C0").close()
    assert (module.host("count")(), build.call_count) == (1, builds)


FORMS = """#include <cstdlib>
    #include <memory>
    #include <string>
    #include <vector>
    int events;
    int count() { return events; }
    struct Base {
      Base(int x, int y = 0) : sum(x + y) {}
      virtual ~Base() { events++; }
      virtual int get() const { return sum; }
      int sum;
    };
    struct Heir : Base { using Base::Base; };
    struct Hidden : private Base { Hidden() : Base(1) {} };
    template <class T> struct Typed : Base {
      Typed(T x) : Base(x) {}
      int get() const override { return sizeof(T); }
    };
    using Short = Typed<short>;
    template struct Typed<char>;
    int get(const Base& base) { return base.get(); }
    struct Report { std::vector<int> values; std::string title; int code; };
    Report report() { return {{1, 2}, "done", 3}; }
    struct Pooled {
      static void* operator new(size_t size) { events += 10; return malloc(size); }
      static void operator delete(void* block) { events += 100; free(block); }
      ~Pooled() {}
    };
    struct Fixed { Fixed(int x) : x(x) {} Fixed(Fixed&&) = delete; ~Fixed() {} int x; };
    Fixed fixed() { return Fixed(5); }
    struct Any { template <class T> Any(T x) : size(sizeof x) {} ~Any() {} int size; };
    struct Counter { int n; void add(int by) { n += by; } };
    class Single {
      ~Single() {}
     public:
      static Single& get() { static Single one; return one; }
      int one() { return 1; }
    };
    struct Watcher {
      const Base& seen;
      Watcher(const Base& base) : seen(base) {}
      ~Watcher() {}
      int get() { return seen.get(); }
    };
    struct Cursor { int item = 1, *at; Cursor() : at(&item) {} int get() { return *at; } };
    struct options {
      std::string name;
      std::vector<int> sizes;
      Counter counter;
      explicit operator bool() const { return !sizes.empty(); }
      bool operator==(const options& other) const { return name == other.name; }
    } options;
    namespace inner {
    struct Counter { double n; };
    struct Reader { ~Reader() {} double read(Counter counter) { return counter.n; } };
    }
    Base* raw() { static Base base(8); return &base; }
"""


@pytest.fixture
def forms():
    return gputest.compile(FORMS)


def test_constructors_that_are_inherited_templates_or_implicit(forms):
    heir = forms.new("Heir", 1, 2)
    assert (heir.get(), forms.new("Heir", heir).sum, forms.new("Any(double)", 1).size) == (3, 3, 8)


def test_an_instance_that_the_source_names_is_in_the_first_build(forms, monkeypatch):
    get = forms.host("get")
    monkeypatch.setattr(gputest._core, "build", None)
    assert [get(forms.new(name, 1)) for name in ("Short", "Typed<char>")] == [2, 1]


def test_another_instance_takes_the_functions_that_call_it_along(forms):
    with forms.new("Typed<double>", 1) as typed:
        assert (forms.host("get")(typed), typed.get(), typed.sum) == (8, 8, 1)
    assert forms.host("count")() == 1


def test_a_name_may_hide_another(forms, monkeypatch):
    forms.host("count")
    monkeypatch.setattr(gputest._core, "build", None)
    assert (forms.new("options").name, forms.new("inner::Reader").read((0.5,))) == ("", 0.5)


def test_a_field_is_set_as_a_whole_and_never_through_its_copy(forms):
    options = forms.new("options")
    options.name, options.sizes = "grid", [1, 2]
    assert (options.name, list(options.sizes)) == ("grid", [1, 2])
    with pytest.raises(ValueError, match="read-only"):
        options.sizes[0] = 3
    with pytest.raises(ValueError, match="read-only"):
        options.counter["n"] = 3


def test_equality_and_truth_are_the_classes_own(forms):
    first, second = forms.new("options"), forms.new("options")
    assert (first == second, first != second, bool(first)) == (True, False, False)
    first.name, first.sizes = "grid", [1]
    assert (first == second, first != second, bool(first)) == (False, True, True)
    assert forms.new("Heir", 1) != forms.new("Heir", 1)


def test_a_private_base_is_no_base(forms):
    with pytest.raises(gputest.ArgumentError, match="no such public base"):
        forms.host("get")(forms.new("Hidden"))


def test_results_of_many_kinds(forms):
    report = forms.host("report")()
    assert (list(report.values), report.title, report.code) == ([1, 2], "done", 3)
    assert (forms.host("fixed")().x, forms.host("Single::get")().one()) == (5, 1)
    assert forms.host("Base::get")(forms.host("raw")()) == 8


def test_a_classes_own_operator_new_is_used(forms):
    forms.new("Pooled").close()
    assert forms.host("count")() == 110


def test_an_object_keeps_those_that_it_was_made_from(forms):
    watcher = forms.new("Watcher", forms.new("Heir", 6))
    assert (watcher.get(), forms.host("count")()) == (6, 0)
    watcher.close()
    assert forms.host("count")() == 1


def test_an_aggregate_with_methods_is_still_filled(forms):
    counter = forms.new("Counter", 2)
    counter.add(3)
    assert counter.item() == (5,)


def test_a_plain_class_that_points_into_itself_does_not_pass(forms):
    with pytest.raises(gputest.KernelError, match="an earlier call"):
        forms.new("Cursor").get()


def test_a_variable_that_cannot_move_to_another_build_is_never_split():
    module = gputest.compile("""#include <map>
        #include <vector>
        static std::map<int, int> table;
        struct Idle { virtual void run() {} } idle;
        static std::vector<int>& log() { static std::vector<int> all{7}; return all; }
        template <class T> struct Box { ~Box() { log().push_back(sizeof(T)); } };
        std::vector<int> logged() { return log(); }
        void fill() { table[1] = 2; }""")
    cmp(module.host("logged")(), [7])
    module.new("Box<short>").close()
    cmp(module.host("logged")(), [7, 2])
    module.host("fill")()
    module.new("Box<short>").close()
    with pytest.raises(gputest.UnsupportedError, match="the host variable 'table'"):
        module.new("Box<int>")


def test_each_file_keeps_its_own_private_names(tmp_path):
    text = """static int n = START;
        namespace { struct Own { ~Own() { n++; } }; }
        template <class T> struct BoxSTART { ~BoxSTART() { n += 10; } };
        int readSTART() { return n; }
        static void use(Own&) {}"""
    module = compile_files(tmp_path, {f"f{i}.cpp": text.replace("START", i) for i in "12"})
    with pytest.raises(gputest.CompileError, match=r'"f1\.cpp:Own" or "f2\.cpp:Own"'):
        module.new("Own")
    with pytest.raises(gputest.ArgumentError, match="is not a Own"):
        module.host("f1.cpp:use")(module.new("f2.cpp:Own"))
    module.new("Box1<int>").close()
    assert (module.host("read1")(), module.host("read2")()) == (11, 3)
