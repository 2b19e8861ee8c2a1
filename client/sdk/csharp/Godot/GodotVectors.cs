#if GODOT
#nullable enable

using Godot;

namespace Evershard
{
    /// <summary>Converts places, directions and rotations, by <see cref="Axes.Godot"/>.</summary>
    public static class GodotVectors
    {
        /// <summary>For moves and messages.</summary>
        public static System.Numerics.Vector3 ToServer(this Vector3 vector) => Axes.Godot.ToServer(new System.Numerics.Vector3(vector.X, vector.Y, vector.Z));

        /// <summary>For a delegated pose.</summary>
        public static System.Numerics.Quaternion ToServer(this Quaternion rotation) =>
            Axes.Godot.ToServer(new System.Numerics.Quaternion(rotation.X, rotation.Y, rotation.Z, rotation.W));

        /// <summary>For what the server says.</summary>
        public static Vector3 ToGodot(this System.Numerics.Vector3 vector)
        {
            var own = Axes.Godot.ToEngine(vector);
            return new Vector3(own.X, own.Y, own.Z);
        }
    }
}
#endif
