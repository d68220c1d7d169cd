#include "effects/laplacian.hpp"

#include <queue>
#include <random>

namespace fastreg {
namespace {

using Edge = LaplacianFactor::Edge;

// Edges drawn for each neighbour while the graph has room for them. More make for fewer steps.
constexpr int kRichSamples = 4;

class Graph {
 public:
  explicit Graph(std::int32_t size) : edges_(size), tidy_sizes_(size), places_(size, -1) {}

  std::size_t degree(std::int32_t vertex) const { return edges_[vertex].size(); }

  // Adds up repeated edges, and drops those to eliminated vertices.
  void tidy(std::vector<Edge>& edges) {
    std::size_t count = 0;
    for (const Edge edge : edges) {
      std::int32_t& place = places_[edge.to];
      if (place == -1) {
        place = static_cast<std::int32_t>(count++);
        edges[place] = edge;
      } else if (place != kEliminated) {
        edges[place].weight += edge.weight;
      }
    }
    edges.resize(count);
    for (const Edge edge : edges) places_[edge.to] = -1;
  }

  void tidy(std::int32_t vertex) {
    tidy(edges_[vertex]);
    tidy_sizes_[vertex] = degree(vertex);
  }

  // Until this, only the greater end of an edge has it.
  void mirror() {
    for (std::int32_t vertex = 0; vertex < std::ssize(edges_); ++vertex) {
      tidy(vertex);
      for (const Edge edge : edges_[vertex]) edges_[edge.to].push_back({vertex, edge.weight});
    }
    is_mirrored_ = true;
  }

  std::vector<Edge> remove(std::int32_t vertex) {
    places_[vertex] = kEliminated;
    return std::move(edges_[vertex]);
  }

  // Joins the neighbours of a vertex that has gone, and returns their total weight.
  double join(std::vector<Edge>& around, int samples) {
    std::ranges::sort(around, {}, &Edge::weight);
    const std::size_t size = around.size();
    tails_.assign(size + 1, 0.0);
    for (std::size_t i = size; i-- > 0;) tails_[i] = tails_[i + 1] + around[i].weight;
    for (std::size_t i = 0; i + 1 < size; ++i) {
      const double share = around[i].weight / tails_[0], rest = tails_[i + 1];
      if (size - 1 - i <= std::size_t(samples)) {
        for (auto j = i + 1; j < size; ++j) {
          add(around[i].to, around[j].to, share * around[j].weight);
        }
        continue;
      }
      // Evenly spaced draws among the heavier neighbours, by weight.
      const double offset = (random_() - 1) * 0x1p-31;
      for (int sample = 0; sample < samples; ++sample) {
        const double drawn = rest * (sample + offset) / samples;
        const auto after = std::partition_point(tails_.begin() + i + 2, tails_.end() - 1,
                                                [&](double tail) { return tail > drawn; });
        add(around[i].to, around[after - tails_.begin() - 1].to, share * rest / samples);
      }
    }
    return tails_[0];
  }

 private:
  static constexpr std::int32_t kEliminated = -2;

  void add(std::int32_t a, std::int32_t b, double weight) {
    if (!(weight > 0)) return;
    append(std::max(a, b), {std::min(a, b), weight});
    if (is_mirrored_) append(std::min(a, b), {std::max(a, b), weight});
  }

  void append(std::int32_t vertex, Edge edge) {
    if (degree(vertex) >= 2 * tidy_sizes_[vertex] + 16) tidy(vertex);
    edges_[vertex].push_back(edge);
  }

  std::vector<std::vector<Edge>> edges_;
  std::vector<std::size_t> tidy_sizes_;  // each vertex's degree when it was last tidied
  std::vector<std::int32_t> places_;     // in the list that is being tidied; else -1 or kEliminated
  std::vector<double> tails_;            // the weight of the neighbours from each one on
  bool is_mirrored_ = false;
  std::minstd_rand random_;  // always from the same seed
};

}  // namespace

LaplacianFactor::LaplacianFactor(const Links& links, int k, std::int32_t first, std::int32_t size,
                                 Team& team) {
  Graph graph(size);
  std::vector<Edge> around;
  // The leading levels are eliminated first: each joins the levels that it occurs with.
  for (std::int64_t level = links.first; level < links.stop; ++level) {
    if (level % 4096 == 0) team.checkpoint();
    around.clear();
    for (std::int64_t c = links.starts[level]; c < links.starts[level + 1]; ++c) {
      const double weight = links.weight(c).hi;
      if (weight > 0) around.push_back({links.others[c * links.width + k] - first, weight});
    }
    graph.tidy(around);
    if (around.size() > 1) graph.join(around, around.size() <= 4 ? kRichSamples : 1);
  }

  graph.mirror();

  // The least degree first. A degree that has changed is noticed when its vertex comes up.
  using Entry = std::pair<std::size_t, std::int32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (std::int32_t vertex = 0; vertex < size; ++vertex) {
    graph.tidy(vertex), queue.emplace(graph.degree(vertex), vertex);
  }
  // Rich samples may add so many edges in all. On a well-linked graph they would never stop.
  std::int64_t allowance = 4 * links.starts[links.stop];
  while (!queue.empty()) {
    const auto [degree, vertex] = queue.top();
    queue.pop();
    if (queue.size() % 256 == 0) team.checkpoint();
    graph.tidy(vertex);
    if (graph.degree(vertex) > degree + degree / 4) {
      queue.emplace(graph.degree(vertex), vertex);
      continue;
    }
    around = graph.remove(vertex);
    const int samples = allowance > 0 ? kRichSamples : 1;
    allowance -= samples * std::ssize(around);
    const double total = graph.join(around, samples);
    for (const Edge edge : around) shares_.push_back({edge.to, edge.weight / total});
    pivots_.push_back({vertex, total > 0 ? 1 / total : 0, std::ssize(shares_)});
  }
}

void LaplacianFactor::solve(Quad* values) const {
  std::int64_t at = 0;
  for (const Pivot& pivot : pivots_) {
    const Quad own = values[pivot.vertex];
    for (; at < pivot.stop; ++at) add_multiple(shares_[at].weight, own, values[shares_[at].to]);
  }
  for (auto pivot = pivots_.rbegin(); pivot != pivots_.rend(); ++pivot) {
    Quad own{};
    add_multiple(pivot->reciprocal, values[pivot->vertex], own);
    for (const auto start = pivot + 1 == pivots_.rend() ? 0 : pivot[1].stop; at > start; --at) {
      add_multiple(shares_[at - 1].weight, values[shares_[at - 1].to], own);
    }
    values[pivot->vertex] = own;
  }
}

}  // namespace fastreg
