// Bends a mesh "as rigidly as possible": a sparse Cholesky solve, alternating with a 3x3 SVD at each vertex.
// The input holds the numbers of vertices and edges, three coordinates for each vertex, and two vertices for each edge.
#include "driver.h"

#include <eigen3/Eigen/Geometry>
#include <eigen3/Eigen/SVD>
#include <eigen3/Eigen/SparseCholesky>
#include <vector>

using Eigen::Matrix3d;
using Eigen::Vector3d;
using Points = Eigen::Matrix<double, 3, Eigen::Dynamic>;

struct Mesh {
    Points points;
    std::vector<std::pair<int, int>> edges;
};

constexpr int PINNED_EVERY = 40;
constexpr int ITERATIONS = 12;

static Mesh read_mesh(const char *text)
{
    char *at;
    Mesh mesh;
    mesh.points.resize(3, strtol(text, &at, 10));
    mesh.edges.resize(strtoul(at, &at, 10));
    for (Eigen::Index i = 0; i < mesh.points.size(); i++)
        mesh.points.data()[i] = strtod(at, &at);
    for (auto &[from, to] : mesh.edges) {
        from = static_cast<int>(strtol(at, &at, 10));
        to = static_cast<int>(strtol(at, &at, 10));
    }
    return mesh;
}

static Eigen::SparseMatrix<double> stiffness(const Mesh &mesh)
{
    std::vector<Eigen::Triplet<double>> entries;
    for (auto [from, to] : mesh.edges)
        entries.insert(entries.end(), {{from, from, 1}, {to, to, 1}, {from, to, -1}, {to, from, -1}});
    for (int i = 0; i < mesh.points.cols(); i += PINNED_EVERY)
        entries.emplace_back(i, i, 1);
    Eigen::SparseMatrix<double> matrix(mesh.points.cols(), mesh.points.cols());
    matrix.setFromTriplets(entries.begin(), entries.end());
    return matrix;
}

static std::vector<Matrix3d> best_rotations(const Mesh &mesh, const Points &bent)
{
    std::vector<Matrix3d> matrices(static_cast<size_t>(bent.cols()), Matrix3d::Zero());
    for (auto [from, to] : mesh.edges) {
        Vector3d before = mesh.points.col(from) - mesh.points.col(to), after = bent.col(from) - bent.col(to);
        Matrix3d covariance = after * before.transpose();
        matrices[from] += covariance;
        matrices[to] += covariance;
    }
    for (Matrix3d &matrix : matrices) {
        Eigen::JacobiSVD<Matrix3d> svd(matrix, Eigen::ComputeFullU | Eigen::ComputeFullV);
        Matrix3d left = svd.matrixU();
        if (left.determinant() * svd.matrixV().determinant() < 0)
            left.col(2) *= -1;
        matrix = left * svd.matrixV().transpose();
    }
    return matrices;
}

static uint64_t work(struct input input)
{
    const Mesh mesh = read_mesh(input.bytes);
    Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> solver(stiffness(mesh));
    if (solver.info() != Eigen::Success)
        fail("eigen", "the mesh is not connected");
    Points bent = mesh.points, pins = Points::Zero(3, bent.cols());
    for (int i = 0; i < bent.cols(); i += PINNED_EVERY)
        pins.col(i) = Eigen::AngleAxisd(bent(0, i), Vector3d::UnitX()) * Vector3d(bent.col(i));
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        std::vector<Matrix3d> rotations = best_rotations(mesh, bent);
        Points forces = pins;
        for (auto [from, to] : mesh.edges) {
            Vector3d force = 0.5 * (rotations[from] + rotations[to]) * (mesh.points.col(from) - mesh.points.col(to));
            forces.col(from) += force;
            forces.col(to) -= force;
        }
        for (int axis = 0; axis < 3; axis++) {
            Eigen::VectorXd coordinates = solver.solve(Eigen::VectorXd(forces.row(axis)));
            bent.row(axis) = coordinates;
        }
    }
    return checksum_add_bytes(0, bent.data(), static_cast<size_t>(bent.size()) * sizeof(double));
}
